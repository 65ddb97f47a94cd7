"""A file that holds text, whether plain, compressed or in a workbook."""

import csv
import io
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import fsspec
from bs4 import UnicodeDammit

from .. import limits
from ..errors import FaceuqError

NOT_TEXT = "is not text, or is damaged. Save it as CSV in UTF-8."

_ENCODINGS = ["utf-8", "windows-1252"]  # in this order, unless a byte-order mark names another
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_BLOCK_BYTES = 2**24  # that are unpacked between two checks of the size
_MOST_MEMBERS_SHOWN = 5
_DAMAGED_ARCHIVE = (OSError, EOFError, IndexError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Text:
    """The bytes of a text, and how to decode them."""

    path: Path
    data: bytes
    encoding: str


def read_text(path: Path) -> Text:
    """The text in a file, which is unpacked if its name says that it is compressed.

    A workbook's sheet becomes text with tabs, so that titles and empty rows in it are read as in any table.
    """
    if path.suffix.lower() in _WORKBOOKS:
        return Text(path, _sheet(path).encode(), "utf-8")
    data = _unpacked(path)
    decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
    if data and decoded.contains_replacement_characters:
        raise FaceuqError(f"{path} {NOT_TEXT}")
    return Text(path, data, decoded.original_encoding or _ENCODINGS[0])


def _refuse_several_members(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    if len(names) > 1:
        shown = ", ".join(names[:_MOST_MEMBERS_SHOWN])
        raise FaceuqError(f"{path} holds several files ({shown}). Unpack the one to read.")


def _check_size(path: Path, size: int) -> None:
    if size > limits.TEXT_BYTES:
        raise FaceuqError(
            f"{path} holds more than the limit of {limits.TEXT_BYTES:,} bytes of text. Split it, or save it as Parquet."
        )


def _unpacked(path: Path) -> bytes:
    """The file's bytes, after any compression is undone."""
    compression = fsspec.utils.infer_compression(path.name)
    if compression is None:
        _check_size(path, path.stat().st_size)
        return path.read_bytes()
    content = io.BytesIO()
    with path.open("rb") as stored:
        try:
            if compression == "zip":
                _refuse_several_members(path)
            open_compressed = fsspec.compression.compr[compression]
            file = open_compressed(stored, mode="rb")
            while block := file.read(_BLOCK_BYTES):
                content.write(block)
                _check_size(path, content.tell())
        except _DAMAGED_ARCHIVE as error:
            raise FaceuqError(f"{path} is damaged or incomplete ({error}).") from error
    return content.getvalue()


def _sheet(path: Path) -> str:
    """The one sheet of a workbook that holds anything, as text with tabs."""
    import python_calamine

    try:
        workbook = python_calamine.load_workbook(io.BytesIO(path.read_bytes()))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
        }
    except python_calamine.CalamineError as error:
        raise FaceuqError(f"{path} is damaged, or is not a workbook ({error}).") from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    if len(filled) > 1:
        raise FaceuqError(f"{path} has several sheets ({', '.join(filled)}). Save the one to read as its own file.")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for rows in filled.values():
        for row in rows:
            writer.writerow(_as_shown(cell) for cell in row)
    return text.getvalue()


def _as_shown(cell: object) -> object:
    """A cell as the user sees it. A workbook stores the number 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
