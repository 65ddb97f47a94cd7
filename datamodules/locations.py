"""Files that say where each face is: five landmarks, or a box."""

import numpy as np
import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath
from faceuq.imaging.landmarks import in_template_order
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, meaning
from faceuq.records import Array

from .names import gathered, match


def _coordinates(pattern: str, points: tuple[object, ...]) -> tuple[str, ...]:
    return tuple(pattern.format(axis=axis, point=point) for point in points for axis in "xy")


_PARTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
_NUMBERED = _coordinates("{axis}{point}", (1, 2, 3, 4, 5))
_LANDMARKS = (
    _coordinates("{point}_{axis}", _PARTS),
    _NUMBERED,
    _coordinates("{axis}{point}", (0, 1, 2, 3, 4)),
    _coordinates("p{point}{axis}", (1, 2, 3, 4, 5)),
)
_BOXES = (("x", "y", "w", "h"), ("x1", "y1", "w", "h"))
_CORNERS = (("x", "y", "right", "bottom"), ("x1", "y1", "x2", "y2"))
_ALIASES = {
    **FILE,
    **meaning("x", ("left", "xmin", "face_x")),
    **meaning("y", ("top", "ymin", "face_y")),
    **meaning("w", ("width", "face_width")),
    **meaning("h", ("height", "face_height")),
    "xmax": "right",
    "ymax": "bottom",
    **{f"mouth_{side}_{axis}": f"{side}_mouth_{axis}" for side in ("left", "right") for axis in "xy"},
}
_SCHEMA = Schema(
    "landmarks file",
    named=[("file", *columns) for columns in (*_LANDMARKS, *_BOXES, *_CORNERS)],
    plain=[("file", *_BOXES[0]), ("file", *_NUMBERED), ("file", *_NUMBERED, "score")],
    aliases=_ALIASES,
)


def read_locations(names: pa.Array, path: StrPath) -> tuple[str, Array, Array]:
    """`boxes` or `landmarks`, their values for these names, and each name's row in the file."""
    table = read_table(path, _SCHEMA)
    # Where there are two corners as well as a width and height, those are the image's.
    columns = next(columns for columns in (*_LANDMARKS, *_CORNERS, *_BOXES) if all(name in table for name in columns))
    if "x1" in columns and "x3" in table and columns not in _LANDMARKS:
        raise FaceuqError(f"{table.path} has some of the columns {','.join(_NUMBERED)}, but not all.")
    values = table.matrix(columns, optional=True)
    rows = match(names, table.paths("file"), values, table.path)
    values = gathered(values, rows)
    if columns in _LANDMARKS:
        return "landmarks", in_template_order(values, table.path), rows
    if columns in _CORNERS:
        values = np.hstack([values[:, :2], values[:, 2:] - values[:, :2]])
    return "boxes", values, rows
