"""The one way in which results reach a folder.

A job locks the folder, writes its whole result out of sight, and only then exchanges it for the old one. It replaces
nothing but files that the same job wrote and that nobody has changed since, and never one of its own inputs.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import filelock

from ..errors import FaceuqError
from .formats import load_document, save_document
from .hashing import file_digest
from .ownership import STATE, is_own_page

_LEFT_OVER = re.compile(r"\.partial-[0-9a-f]{12}")
_PLAN = "plan.json"


def remove_left_overs(folder: Path) -> None:
    """Of writes that were killed. Only for a folder in which nobody else can be writing."""
    for path in folder.glob(".partial-*"):
        if _LEFT_OVER.fullmatch(path.name):
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)


def check_page(path: Path, overwrite: bool) -> None:
    """Before writing a page that stands alone, which may replace only another such page."""
    if not path.exists():
        return
    if not is_own_page(path, "single"):
        raise FaceuqError(
            f"{path} exists, and is no report of this kind, so it is never replaced. Choose another name."
        )
    if not overwrite:
        raise FaceuqError(f"{path} exists. Choose another --report, or pass --overwrite.")


class Output:
    """One job's part of a folder. Jobs that write different files can share one.

    `recognise` finds the job's files in a folder that has no list of them.
    """

    def __init__(
        self, folder: Path, job: str, recognise: Callable[[Path], list[str]] = lambda _: [], inputs: Iterable[Path] = ()
    ) -> None:
        self.folder, self._recognise = folder, recognise
        self._inputs = [path.resolve() for path in inputs]
        state = folder / STATE
        self.scratch = state / f"{job}.scratch"  # for the job's own use, and gone when it ends
        self._listing = state / f"{job}.json"
        self._partial = state / f"{job}.partial"
        self._ready = state / f"{job}.ready"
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
            self._exchange(self._plan(interrupted=True))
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
        return (self.folder / name).resolve() == self.folder.resolve() / name and not os.path.isabs(name)

    def _holds(self, name: str, digest: str) -> bool:
        path = self.folder / name
        return self._is_inside(name) and path.is_file() and file_digest(path) == digest

    def protect_inputs(self, files: Iterable[Path]) -> None:
        """Refuse to go on if one of these, which are about to go, is an input or lies in one inside this folder."""
        home = self.folder.resolve()
        inner = [path for path in self._inputs if not home.is_relative_to(path)]
        for file in files:
            if any(file.resolve().is_relative_to(path) for path in inner):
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
        for name in names:
            path = self.folder / name
            is_blocked = not self._is_inside(name) or (path.parent.exists() and not path.parent.is_dir())
            if is_blocked or (os.path.lexists(path) and name not in own):
                raise FaceuqError(
                    f"{self.folder} already holds {name}, which this command did not write or which has been changed"
                    " since, so it is never replaced. Move it, or choose another folder."
                )

    @contextmanager
    def replacing(self, marker: str) -> Iterator[Path]:
        """Yields a folder for the new result. `marker` is its file whose presence shows that the result is whole."""
        files = self._partial / "new"
        files.mkdir(parents=True)
        yield files
        written = [path.relative_to(files).as_posix() for path in sorted(files.rglob("*")) if path.is_file()]
        names = sorted(written, key=lambda name: name == marker)
        old = self.check(names, overwrite=True)
        plan = {
            "files": {name: file_digest(files / name) for name in names},
            "replaces": {name: file_digest(self.folder / name) for name in old},
        }
        save_document(self._partial / _PLAN, "outputs", plan)
        self._partial.rename(self._ready)  # from here on, the new result stands, whatever happens
        self._exchange(self._plan())

    def _plan(self, interrupted: bool = False) -> tuple[list[str], list[str]]:
        """The old files that have yet to go, and the new ones that have yet to come."""
        plan = load_document(self._ready / _PLAN, "outputs")
        staged = {name: f"{STATE}/{self._ready.name}/new/{name}" for name in plan["files"]}
        new = [name for name, place in staged.items() if self._is_inside(place) and (self.folder / place).exists()]
        old = [name for name in plan["replaces"] if name in new or name not in plan["files"]]
        if interrupted:  # the folder may have changed since
            old = [name for name in old if self._holds(name, plan["replaces"][name])]
            self._refuse_strangers(new, old)
        return old, new

    def _exchange(self, plan: tuple[list[str], list[str]]) -> None:
        """Renames alone, which take no room and about a millisecond. Old and new files never stand together."""
        old, new = plan
        if len(new) > 1 or old != new:  # one file takes another's place in a single step
            for name in old:
                (self.folder / name).replace(self._ready / name.replace("/", "-"))
        for name in new:
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self._ready / "new" / name).replace(self.folder / name)
        (self._ready / _PLAN).replace(self._listing)
        shutil.rmtree(self._ready)


def complete_interrupted(folder: Path) -> None:
    """For a reader: put in place any whole result whose writer was killed while it moved the files."""
    for ready in folder.glob(f"{STATE}/*.ready"):
        with suppress(FaceuqError, OSError), Output(folder, ready.stem):
            pass
