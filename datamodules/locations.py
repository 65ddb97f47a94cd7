"""Files that say where each face is: five landmarks, or a box."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath
from faceuq.imaging.landmarks import in_template_order
from faceuq.io.columns import Table
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, meaning
from faceuq.records import Array, Faces

from .names import gathered, match


def _coordinates(pattern: str, points: Iterable[object]) -> tuple[str, ...]:
    """The headings for the x and the y of each point."""
    headings = []
    for point in points:
        headings.append(pattern.format(axis="x", point=point))
        headings.append(pattern.format(axis="y", point=point))
    return tuple(headings)


NUMBERED_POINTS = _coordinates("{axis}{point}", (1, 2, 3, 4, 5))
_LANDMARKS = (
    _coordinates("{point}_{axis}", ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")),
    NUMBERED_POINTS,
    _coordinates("{axis}{point}", (0, 1, 2, 3, 4)),
    _coordinates("p{point}{axis}", (1, 2, 3, 4, 5)),
)
_PLAIN_BOX = ("x", "y", "w", "h")
_BOXES = (_PLAIN_BOX, ("x1", "y1", "w", "h"))
_CORNERS = (("x", "y", "right", "bottom"), ("x1", "y1", "x2", "y2"))
_ALIASES = {
    **FILE,
    **meaning("x", ("left", "xmin", "face_x")),
    **meaning("y", ("top", "ymin", "face_y")),
    **meaning("w", ("width", "face_width")),
    **meaning("h", ("height", "face_height")),
    "xmax": "right",
    "ymax": "bottom",
    "mouth_left_x": "left_mouth_x",
    "mouth_left_y": "left_mouth_y",
    "mouth_right_x": "right_mouth_x",
    "mouth_right_y": "right_mouth_y",
}
_SCHEMA = Schema(
    "landmarks file",
    named=[("file", *columns) for columns in (*_LANDMARKS, *_BOXES, *_CORNERS)],
    plain=[("file", *_PLAIN_BOX), ("file", *NUMBERED_POINTS), ("file", *NUMBERED_POINTS, "score")],
    aliases=_ALIASES,
)


class Locations(NamedTuple):
    """What a file says about each of a data set's faces."""

    kind: str  # `boxes` or `landmarks`
    values: Array  # NaN for a face that it does not list
    rows: Array  # each face's row in the file, or -1

    def added_to(self, faces: Faces) -> Faces:
        """The faces with these boxes or landmarks."""
        if self.kind == "landmarks":
            return replace(faces, landmarks=self.values)
        return replace(faces, boxes=self.values)


def read_locations(names: pa.Array, path: StrPath) -> Locations:
    """The landmarks or the boxes that a file gives for the faces of these names."""
    table = read_table(path, _SCHEMA)
    columns = _location_columns(table)
    values = table.matrix(columns, optional=True)
    rows = match(names, table.paths("file"), values, table.path)
    values = gathered(values, rows)
    if columns in _LANDMARKS:
        return Locations("landmarks", in_template_order(values, table.path), rows)
    if columns in _CORNERS:
        top_left = values[:, :2]
        bottom_right = values[:, 2:]
        values = np.hstack([top_left, bottom_right - top_left])
    return Locations("boxes", values, rows)


def _location_columns(table: Table) -> tuple[str, ...]:
    """The names of the table's columns that say most exactly where a face is."""
    # Where there are two corners as well as a width and height, those are the image's.
    best_first = (*_LANDMARKS, *_CORNERS, *_BOXES)
    present = set(table.names)
    columns = next(layout for layout in best_first if present.issuperset(layout))
    takes_points_for_a_box = columns not in _LANDMARKS and "x1" in columns and "x3" in table
    if takes_points_for_a_box:
        raise FaceuqError(f"{table.path} has some of the columns {','.join(NUMBERED_POINTS)}, but not all.")
    return columns
