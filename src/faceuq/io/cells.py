"""The cells of one row of CSV, which may be quoted.

`csv.reader` refuses a long cell unless its limit is raised, and that can only be done for the whole process.
"""

import re
from functools import cache


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    """Matches a separator and the cell after it. Its groups are the cell's quoted part and its bare part."""
    mark = re.escape(separator)
    quoted = '"([^"]*(?:""[^"]*)*)"?'  # a quote inside is doubled, and the closing one may be missing
    bare = f"([^{mark}]*)"
    return re.compile(f"{mark} *(?:{quoted})?{bare}")


def split_cells(row: str, separator: str) -> list[str] | None:
    """The cells of a row, of any length and without their quotes. None if a line break stands outside quotes."""
    if '"' not in row and "\n" not in row:
        return row.split(separator)
    parts = _cell_pattern(separator).findall(separator + row)
    if "\n" in row and any("\n" in bare for _, bare in parts):
        return None
    return [quoted.replace('""', '"') + bare for quoted, bare in parts]
