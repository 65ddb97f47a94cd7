"""The one way in which results reach a folder.

A job locks the folder, writes its whole result out of sight, and only then exchanges it for the old one. It replaces
nothing but files that the same job wrote and that nobody has changed since, and never one of its own inputs.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import filelock

from ..errors import FaceuqError
from .atomic import PARTIAL_NAMES
from .formats import load_document, save_document
from .hashing import file_digest
from .ownership import STATE, is_own_page

# A result that is on its way into the folder consists of these two.
_NEW = "new"  # a folder with its files
_PLAN = "plan.json"  # their names and digests, and those of the files that they replace


class _Moves(NamedTuple):
    """What remains to be done in an exchange, by file name."""

    going: list[str]
    coming: list[str]


def remove_left_overs(folder: Path) -> None:
    """Remove what killed writes have left, in a folder in which nobody else can be writing."""
    for path in folder.glob(PARTIAL_NAMES):
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)


def check_page(path: Path, overwrite: bool) -> None:
    """Refuse to write a page that stands alone over anything but another such page, or without `overwrite`."""
    if not path.exists():
        return
    if not is_own_page(path, "single"):
        raise FaceuqError(
            f"{path} exists, and is no report of this kind, so it is never replaced. Choose another name."
        )
    if not overwrite:
        raise FaceuqError(f"{path} exists. Choose another --report, or pass --overwrite.")


def _recognise_nothing(_folder: Path) -> list[str]:
    return []


class Output:
    """One job's part of a folder. Jobs that write different files can share one.

    `recognise` finds the job's files in a folder that has no list of them.
    """

    def __init__(
        self,
        folder: Path,
        job: str,
        recognise: Callable[[Path], list[str]] = _recognise_nothing,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.folder = folder
        self._recognise = recognise
        self._inputs = [path.resolve() for path in inputs]
        state = folder / STATE
        self.scratch = state / f"{job}.scratch"  # for the job's own use, and gone when it ends
        self._listing = state / f"{job}.json"  # the plan of the last exchange, which lists the job's files
        self._partial = state / f"{job}.partial"  # a result while it is being written
        self._ready = state / f"{job}.ready"  # a whole result, until its files are in place
        self._lock = filelock.FileLock(state / f"{job}.lock", blocking=False)

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise FaceuqError(
                f"Another run is writing to {self.folder}. Wait for it to end, or choose another folder."
            ) from None
        try:
            self._tidy()
        except BaseException:
            self._release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._tidy()
        finally:
            self._release()

    def _release(self) -> None:
        with suppress(OSError):  # so that a command that fails at once leaves nothing behind
            os.unlink(self._lock.lock_file)
            (self.folder / STATE).rmdir()
        self._lock.release()

    def _tidy(self) -> None:
        """Complete an exchange that was cut short, and drop all that is unfinished."""
        if (self._ready / _PLAN).exists() and self._is_inside(f"{STATE}/{self._ready.name}"):
            self._exchange(self._remaining_moves(interrupted=True))
        for unfinished in (self._partial, self._ready, self.scratch):
            shutil.rmtree(unfinished, ignore_errors=True)
        remove_left_overs(self.folder)
        if self._is_inside("plots"):
            remove_left_overs(self.folder / "plots")

    def own_files(self) -> list[str]:
        """The files here that this job wrote, and that are still as it wrote them. The marker comes first."""
        if not self._listing.exists():
            return self._recognise(self.folder)
        listed = load_document(self._listing, "outputs")["files"]
        return [name for name, digest in reversed(listed.items()) if self._holds(name, digest)]

    def _is_inside(self, name: str) -> bool:
        """False for a name that leads elsewhere, as through a link."""
        if os.path.isabs(name):
            return False
        return (self.folder / name).resolve() == self.folder.resolve() / name

    def _holds(self, name: str, digest: str) -> bool:
        """Whether the folder has a file of this name with this content."""
        path = self.folder / name
        return self._is_inside(name) and path.is_file() and file_digest(path) == digest

    def protect_inputs(self, files: Iterable[Path]) -> None:
        """Refuse to go on if one of these files, which are about to go, is an input or lies in an input folder.

        An input folder that holds the output folder does not count, since all outputs lie in it.
        """
        home = self.folder.resolve()
        protected = [path for path in self._inputs if not home.is_relative_to(path)]
        for file in files:
            if any(file.resolve().is_relative_to(path) for path in protected):
                raise FaceuqError(f"{file} is an input of this command, and would be replaced. Choose another folder.")

    def check(self, names: Sequence[str], overwrite: bool, option: str = "overwrite=true") -> list[str]:
        """Refuse unless files of these names can be written. Returns the old files that would go."""
        old = self.own_files()
        self._refuse_strangers(names, old)
        self.protect_inputs(self.folder / name for name in old)
        if old and not overwrite:
            raise FaceuqError(f"{self.folder} already holds {old[0]}. Choose another folder, or pass {option}.")
        return old

    def _refuse_strangers(self, names: Iterable[str], own: Sequence[str]) -> None:
        """Refuse if anything but the job's `own` files stands in the way of these names."""
        for name in names:
            path = self.folder / name
            parent_is_a_file = path.parent.exists() and not path.parent.is_dir()
            is_taken = os.path.lexists(path) and name not in own
            if not self._is_inside(name) or parent_is_a_file or is_taken:
                raise FaceuqError(
                    f"{self.folder} already holds {name}, which this command did not write or which has been changed"
                    " since, so it is never replaced. Move it, or choose another folder."
                )

    @contextmanager
    def replacing(self, marker: str) -> Iterator[Path]:
        """Yields a folder for the new result. `marker` is its file whose presence shows that the result is whole."""
        files = self._partial / _NEW
        files.mkdir(parents=True)
        yield files
        self._write_plan(files, marker)
        self._partial.rename(self._ready)  # from here on, the new result stands, whatever happens
        self._exchange(self._remaining_moves())

    def _write_plan(self, files: Path, marker: str) -> None:
        """List the new files, with the marker last so that it arrives last, and the old ones that they replace."""
        written = [path.relative_to(files).as_posix() for path in sorted(files.rglob("*")) if path.is_file()]
        new = sorted(written, key=lambda name: name == marker)
        old = self.check(new, overwrite=True)
        plan = {
            "files": {name: file_digest(files / name) for name in new},
            "replaces": {name: file_digest(self.folder / name) for name in old},
        }
        save_document(self._partial / _PLAN, "outputs", plan)

    def _remaining_moves(self, interrupted: bool = False) -> _Moves:
        """The old files that have yet to go, and the new ones that have yet to come."""
        plan = load_document(self._ready / _PLAN, "outputs")
        coming = [name for name in plan["files"] if self._is_waiting(name)]
        arrived = set(plan["files"]) - set(coming)
        going = [name for name in plan["replaces"] if name not in arrived]
        if interrupted:  # the folder may have changed since
            going = [name for name in going if self._holds(name, plan["replaces"][name])]
            self._refuse_strangers(coming, going)
        return _Moves(going, coming)

    def _is_waiting(self, name: str) -> bool:
        """Whether a new file of this name has yet to be moved into the folder."""
        place = f"{STATE}/{self._ready.name}/{_NEW}/{name}"
        return self._is_inside(place) and (self.folder / place).exists()

    def _exchange(self, moves: _Moves) -> None:
        """Move the old files out and then the new ones in, so that they never stand together.

        These are renames alone, which take no room and about a millisecond.
        """
        replaces_in_one_step = len(moves.coming) == 1 and moves.going == moves.coming
        if not replaces_in_one_step:
            for name in moves.going:
                (self.folder / name).replace(self._ready / name.replace("/", "-"))
        for name in moves.coming:
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self._ready / _NEW / name).replace(self.folder / name)
        (self._ready / _PLAN).replace(self._listing)
        shutil.rmtree(self._ready)


def complete_interrupted(folder: Path) -> None:
    """For a reader: put in place any whole result whose writer was killed while it moved the files."""
    for ready in folder.glob(f"{STATE}/*.ready"):
        with suppress(FaceuqError, OSError), Output(folder, job=ready.stem):
            pass  # taking the lock completes the exchange
