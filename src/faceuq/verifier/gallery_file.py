"""A gallery's file: an SQLite database of names and templates, with their embeddings again in 8 bits.

People fill the slots from 0 without gaps. The 8-bit codes are kept in blocks of slots, so that a million are read in a
thousand pieces.
"""

import json
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from unicodedata import normalize

import numpy as np
import torch
import torch.nn.functional as F

from .. import limits
from .._compute.shortlist import GROUP, Coded, encode
from ..errors import FaceuqError, existing_file
from ..io.formats import check_stamp, stamp
from .template import unpack

_BLOCK = 64 * GROUP  # slots
_WAIT = 600  # seconds, for another process to finish its turn
_OWNER_ONLY = 0o600
_SETTINGS = (
    "PRAGMA trusted_schema = OFF",  # a file's own views and triggers may call nothing that has an effect
    "PRAGMA page_size = 32768",  # of a new file: long blocks are read quickly, and templates fill pages well
    "PRAGMA secure_delete = ON",
    "PRAGMA temp_store = MEMORY",  # so that no copy is left in a temporary folder
)
_TABLES = (
    "CREATE TABLE about (header TEXT NOT NULL, revision TEXT NOT NULL)",
    "CREATE TABLE people (slot INTEGER PRIMARY KEY, key TEXT UNIQUE, name TEXT NOT NULL, template BLOB NOT NULL)",
    "CREATE TABLE blocks (number INTEGER PRIMARY KEY, scale REAL NOT NULL, codes BLOB NOT NULL)",
)


def name_key(name: str) -> str:
    """Equal for the spellings of one name in any letter case or Unicode form, and with spaces around it."""
    if not isinstance(name, str) or not name.strip():
        raise FaceuqError(f"A person's name must be text that is not blank, not {name!r}.")
    return normalize("NFKC", name).strip().casefold()


class Reader:
    """The gallery as it stands throughout one transaction."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        header, self.revision = connection.execute("SELECT header, revision FROM about").fetchone()
        self.verifier: str = check_stamp(json.loads(header), "gallery", path)["verifier"]

    def __len__(self) -> int:
        (last,) = self._connection.execute("SELECT max(slot) FROM people").fetchone()
        return 0 if last is None else last + 1

    def names(self) -> list[str]:
        """Everyone's, by slot."""
        return [name for (name,) in self._connection.execute("SELECT name FROM people ORDER BY slot")]

    def slot(self, name: str) -> int | None:
        """None for someone who is not enrolled."""
        row = self._connection.execute("SELECT slot FROM people WHERE key = ?", [name_key(name)]).fetchone()
        return None if row is None else row[0]

    def at(self, slots: Sequence[int]) -> tuple[list[str], list[bytes]]:
        """The names and the templates in these slots."""
        query = "SELECT name, template FROM json_each(?) AS wanted CROSS JOIN people ON slot = wanted.value"
        rows = self._connection.execute(query, [json.dumps(list(slots))]).fetchall()
        return [name for name, _ in rows], [template for _, template in rows]

    def coded(self) -> Coded:
        """Everyone's unit embedding, in 8 bits."""
        count = len(self)
        dimensions = unpack(self.at([0])[1]).means.shape[1]
        codes = np.empty((count + -count % GROUP, dimensions), np.int8)
        scales = np.empty(len(codes) // GROUP, np.float32)
        for number, scale, data in self._connection.execute("SELECT number, scale, codes FROM blocks"):
            start = number * _BLOCK
            codes[start : start + _BLOCK] = np.frombuffer(data, np.int8).reshape(-1, dimensions)
            scales[start // GROUP : (start + _BLOCK) // GROUP] = scale
        return Coded(torch.from_numpy(codes), torch.from_numpy(scales), count)


class Writer(Reader):
    """Changes that take effect together, or not at all."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        super().__init__(connection, path)
        self._changed_blocks: set[int] = set()

    def put(self, name: str, template: bytes) -> None:
        """Add a person, or replace them."""
        slot = self.slot(name)
        if slot is None:
            slot = len(self)
            if slot >= limits.GALLERY_PEOPLE:
                raise FaceuqError(f"A gallery holds up to {limits.GALLERY_PEOPLE:,} people. Start another one.")
        self._connection.execute("REPLACE INTO people VALUES (?, ?, ?, ?)", [slot, name_key(name), name, template])
        self._changed_blocks.add(slot // _BLOCK)

    def remove(self, slot: int) -> None:
        """The last person moves into the gap."""
        last = len(self) - 1
        self._connection.execute("DELETE FROM people WHERE slot = ?", [slot])
        self._connection.execute("UPDATE people SET slot = ? WHERE slot = ?", [slot, last])
        self._changed_blocks |= {slot // _BLOCK, last // _BLOCK}

    def finish(self) -> None:
        """Bring the codes up to date."""
        for number in sorted(self._changed_blocks):
            self._connection.execute("DELETE FROM blocks WHERE number = ?", [number])
            _, templates = self.at(range(number * _BLOCK, (number + 1) * _BLOCK))
            if templates:
                codes, scale = encode(F.normalize(torch.from_numpy(unpack(templates).means)))
                self._connection.execute("INSERT INTO blocks VALUES (?, ?, ?)", [number, scale, codes.numpy().data])
        self._connection.execute("UPDATE about SET revision = ?", [uuid.uuid4().hex])


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction that has not been committed when the block ends is undone."""
    try:
        with closing(
            sqlite3.connect(existing_file(path, "gallery"), timeout=_WAIT, isolation_level=None)
        ) as connection:
            for setting in _SETTINGS:
                connection.execute(setting)
            yield connection
    except sqlite3.Error as error:
        if str(error).startswith(("no such", "file is not")):
            raise FaceuqError(f"{path} is not a faceuq gallery. Check the path.") from error
        raise FaceuqError(f"The gallery {path} cannot be used: {error}.") from error


def _is_blank(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None


def is_new(path: Path) -> bool:
    """Whether nothing has been stored there yet. A first writer that was killed leaves such a file."""
    if not path.exists():
        return True
    with _connected(path) as connection:
        return _is_blank(connection)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """No writer can change what the reader sees."""
    with _connected(path) as connection:
        connection.execute("BEGIN")
        yield Reader(connection, path)


@contextmanager
def writing(path: Path, verifier: str) -> Iterator[Writer]:
    """Writers take turns. A new file is made for the templates of this `verifier`, and only its owner can read it."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(_OWNER_ONLY)
    with _connected(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        if _is_blank(connection):
            for table in _TABLES:
                connection.execute(table)
            connection.execute(
                "INSERT INTO about VALUES (?, '')", [json.dumps(stamp("gallery") | {"verifier": verifier})]
            )
        writer = Writer(connection, path)
        yield writer
        writer.finish()
        connection.execute("COMMIT")


def erase(path: Path, names: Sequence[str]) -> None:
    """Remove all of these people, or none if one is not enrolled."""
    with _connected(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        writer = Writer(connection, path)
        for name in {name_key(name): name for name in names}.values():
            slot = writer.slot(name)
            if slot is None:
                raise FaceuqError(f"{name!r} is not in the gallery {path}, so nobody was erased.")
            writer.remove(slot)
        writer.finish()
        connection.execute("COMMIT")
        connection.execute("VACUUM")  # rows that once moved between pages can leave copies in unused space
