"""Each text reader gives a clean file's result for the same file as people really save it."""

import numpy as np
import pytest
from helpers import write_lines

from faceuq import FaceuqError, limits
from faceuq.datamodules import LFW, CrossLFW, Embeddings, Folders, PairList, Scores
from faceuq.datamodules.ijb import read_template_pairs


def saved_as(form, header, rows, separator):
    """The lines of a file, from a header (or None) and rows of cells."""
    header, rows, ending, top = header and list(header), [list(map(str, row)) for row in rows], "\n", []
    if form in ("semicolons", "tabs", "commas"):
        separator = {"semicolons": ";", "tabs": "\t", "commas": ", "}[form]
    if form == "semicolons":
        rows = [
            [cell.replace(".", ",") if cell.lstrip("-").replace(".", "").isdigit() else cell for cell in row]
            for row in rows
        ]
    elif form == "upper case":
        header = header and [name.upper() for name in header]
    elif form == "index":
        header, rows = (
            header and ["" if separator != " " else "index", *header],
            [[str(at), *row] for at, row in enumerate(rows)],
        )
    elif form == "quoted":
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    elif form == "trailing separator":
        rows = [[*row, ""] for row in rows]
    elif form == "title":
        top = ["Results of the March trial", ""]
    elif form == "crlf":
        ending = "\r\n"
    lines = [*top, *(separator.join(row) for row in [*([header] if header else []), *rows])]
    if form == "empty rows":
        lines = ["", *lines[:2], separator * 2, "", *lines[2:], "  "]
    return "\ufeff" * (form == "byte-order mark") + ending.join(lines) + ending


def pairs_of(data):
    dataset = data.benchmark()
    return np.array(dataset.faces.names.to_pylist())[dataset.pairs.index].tolist(), dataset.pairs.mated.tolist()


def scores_of(data):
    return (
        data.dataset.scores.tolist(),
        data.dataset.pairs.mated.tolist(),
        {name: values.tolist() for name, values in data.dataset.faces.qualities.items()},
    )


FILES = ["generated_test_0000/00.jpg", "generated_test_0000/01.jpg", "generated_test_0001/00.jpg"]
READERS = {
    "pairs": (
        ("reference", "probe", "mated"),
        [(*FILES[:2], 1), (*FILES[1:], 0), (*FILES[::2], 0)],
        ",",
        lambda path, root: pairs_of(PairList(path, root)),
    ),
    "pairs, no header": (
        None,
        [(*FILES[:2], 1), (*FILES[1:], 0), (*FILES[::2], 0)],
        " ",
        lambda path, root: pairs_of(PairList(path, root)),
    ),
    "scores": (
        ("score", "mated", "quality"),
        [(0.75, 1, 40), (-0.125, 0, 12.5), (0.5, 0, 3)],
        ",",
        lambda path, _: scores_of(Scores(path)),
    ),
    "bob": (None, [(1, 0.75), (-1, -0.125), (-1, 0.5)], " ", lambda path, _: scores_of(Scores(path))),
    "bob, 4 columns": (
        None,
        [("a", "a", "x", 0.75), ("a", "b", "x", -0.125), ("b", "a", "x", 0.5)],
        " ",
        lambda path, _: scores_of(Scores(path)),
    ),
    "pyeer": (None, [(0.75,), (0.125,), (0.5,)], " ", lambda path, _: scores_of(Scores(path, path))),
    "lfw": (
        None,
        [("Ann_A", 1, 4), ("Ann_A", 2, "Bo_B", 1), ("Bo_B", 1, 2)],
        "\t",
        lambda path, root: pairs_of(LFW(root, path)),
    ),
    "calfw": (
        None,
        [("A_0001.jpg", 1), ("A_0002.jpg", 1), ("A_0001.jpg", 0), ("B_0001.jpg", 0)],
        " ",
        lambda path, root: pairs_of(CrossLFW(root, path)),
    ),
    "template pairs": (
        None,
        [(5, 7, 1), (5, 9, 0), (7, 9, 0)],
        " ",
        lambda path, _: read_template_pairs(path, np.array([5, 7, 9]), True)[0].tolist(),
    ),
    "embeddings": (
        None,
        [(name, 0.5, -1.25, at) for at, name in enumerate(FILES)],
        " ",
        lambda path, _: Embeddings(path).dataset.embeddings.tolist(),
    ),
    "qualities": (
        ("file", "score"),
        [(name, 0.5 + at) for at, name in enumerate(FILES)],
        ",",
        lambda path, root: str(Folders(root, qualities={"q": path}).dataset.faces.qualities["q"][:6]),
    ),
    "boxes": (
        None,
        [(name, 1.5, 2, 20, 20 + at) for at, name in enumerate(FILES)],
        " ",
        lambda path, root: str(Folders(root, landmarks=path).dataset.faces.boxes[:6]),
    ),
    "attributes": (
        ("file", "site"),
        [(name, "north") for name in FILES],
        ",",
        lambda path, root: Folders(root, attributes=path).dataset.faces.attributes["site"].to_pylist(),
    ),
}
FORMS = [
    "semicolons",
    "tabs",
    "commas",
    "byte-order mark",
    "crlf",
    "upper case",
    "index",
    "title",
    "empty rows",
    "quoted",
    "trailing separator",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("reader", READERS)
def test_a_resaved_file_gives_the_clean_result(tmp_path, faces, reader, form):
    header, rows, separator, read = READERS[reader]
    clean, resaved = tmp_path / "clean.txt", tmp_path / "resaved.txt"
    clean.write_bytes(saved_as(None, header, rows, separator).encode())
    resaved.write_bytes(saved_as(form, header, rows, separator).encode())
    assert read(resaved, faces) == read(clean, faces)


def test_the_clean_score_table_is_read_as_written(tmp_path):
    path = write_lines(
        tmp_path / "s.csv", "Score,Mated,quality_reference,quality_probe", "0.75,TRUE,4,5", "-0.125,0.000e+00,1,2"
    )
    assert scores_of(Scores(path)) == ([0.75, -0.125], [True, False], {"quality": [4, 5, 1, 2]})


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        (["\x0c"], "line 1: a row of the score file"),
        (["score,mated"], "no rows"),
        (["score,mated", "0.5,1", "", "high,0"], "line 4: score is 'high'"),
        (["score,mated", "0.5,1", "0.1,2"], "line 3: mated is '2'"),
        (["score,mated", "0.5,1", "0.1"], "line 3: mated is ''"),
        (["score,mated", "0.5,1", "0,1,1"], "line 3: there are 3 fields where 2"),
        (["score,mated", "inf,1"], "line 2: .* not a finite"),
        (["score;mated", "1,234;1", "987;0"], "line 2: .* decimals or thousands"),
        (["score;mated", "0.5;1", "0,25;0"], "line 3: .* decimals or thousands"),
        (["score,mated,score", "0.5,1,0.2"], "more than one column named 'score'"),
        (["1 0.5", "-1 0.2", "-1 0.2 0.3"], "line 3: there are 3 fields"),
        (["score,mated", "x" * limits.LINE_BYTES], "line 2: the line is longer"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, lines, message):
    with pytest.raises(FaceuqError, match=message):
        Scores(write_lines(tmp_path / "s.csv", *lines)).read()


def test_contradicting_labels_are_refused(tmp_path):
    with pytest.raises(FaceuqError, match=r"line 3: .* mated on another line"):
        PairList(write_lines(tmp_path / "p.csv", "reference,probe,mated", "a.jpg,b.jpg,1", "b.jpg,a.jpg,0")).read()


def test_too_many_rows_are_refused_before_they_are_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PAIRS", 10)
    with pytest.raises(FaceuqError, match="the limit is 10"):
        Scores(write_lines(tmp_path / "s.csv", "score,mated", *["0.5,1"] * 30)).read()


def test_no_row_is_lost_to_a_stray_quote_or_taken_for_a_title(tmp_path):
    quoted = write_lines(tmp_path / "s.csv", "score,mated,group", '0.5,1,"open', "0.25,0,b", "0.125,0,b")
    worded = write_lines(
        tmp_path / "s.txt", "Trial of 3 March 2026", "ann ann desk 0.5", "ann bo2 desk 0.25", "bo2 ann 7 0.125"
    )
    assert scores_of(Scores(quoted)) == scores_of(Scores(worded)) == ([0.5, 0.25, 0.125], [True, False, False], {})
