"""A header is obeyed or refused, and an id or a code in a table is never taken for something else."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, random_embeddings, random_scores, write_face, write_lines

from faceuq import FaceuqError
from faceuq.datamodules import Embeddings, Folders, PairList, Scores
from faceuq.datamodules.ijb import read_template_pairs
from faceuq.imaging.crops import TEMPLATE

SCORES, MATED = [0.75, 0.125, 0.5], [True, False, False]


def read_scores(tmp_path, *lines, **options):
    return Scores(write_lines(tmp_path / "s.csv", *lines), **options).dataset


@pytest.mark.parametrize(
    "lines",
    [
        ["person1,person2,score,is_match", "a,a,0.75,1", "a,b,0.125,0", "b,c,0.5,0"],
        ["score,match", "0.75,1", "0.125,0", "0.5,0"],
        ["isSame;Cosine Similarity", "Yes;0,75", "No;0,125", "No;0,5"],
        ["match,score,label", "1,0.75,1", "1,0.125,0", "1,0.5,0"],
        ["Subject A,Subject B,sim", "7,7.0,0.75", "7,8,0.125", "8,9,0.5"],
        ["reference_person,probe_person,score", "Jos\u00e9,Jose\u0301,0.75", "a,b,0.125", "b,c,0.5"],
        ["person1,person2,score", "A B,A\u00a0B,0.75", "a,b,0.125", "b,c,0.5"],
        ["Trial,March", "label,my_model", "1,0.75", "0,0.125", "0,0.5"],
        ["label,my_model", "1,0.75", "0,0.125", "0,0.5"],
        ["# score mated", "0.75 1", "0.125 0", "0.5 0"],
        ['"score" "mated"', '"1" 0.75 TRUE', '"2" 0.125 FALSE', '"3" 0.5 FALSE'],
        ["0,1", "1,0.75", "0,0.125", "0,0.5"],
        [",0,1", "0,0.75,1", "1,0.125,0", "2,0.5,0"],
        ["0.75,True", "0.125,False", "0.5,False"],
        ["March trial", "", "1 0.75", "-1 0.125", "-1 0.5"],
        ["score,mated,note", '0.75,1,"two', "", 'lines, ""quoted"""', "0.125,0,b", "0.5,0,b"],
    ],
    ids=lambda lines: lines[0],
)
def test_a_score_tables_columns_are_found(tmp_path, lines):
    dataset = read_scores(tmp_path, *lines)
    assert (dataset.scores.tolist(), dataset.pairs.mated.tolist()) == (SCORES, MATED)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["who,whom,value,verdict", "a,a,0.75,1", "a,b,0.125,0"], "line 1: the header .* does not say which"),
        (["who whom value verdict", "a a 0.75 1", "a b 0.125 0"], "line 1: the header"),
        (["label,my_model", "Yes,#DIV/0!", "0,0.125"], "line 2: .* not a number"),
        (["0.75,1", "0.5,0", "score,mated", "0.125,0"], "line [13]: "),
        (["score,decision", "0.75,1", "0.125,0"], "line 1: the header"),
        (["a,a,0.75,1", "a,b,0.125,0"], "last column holds labels"),
        (["reference,probe,score,mated", "a,b,0.7,1", "b,a,0.7,0"], "line 3: .* mated on another line"),
        (["id1,id2,score,mated", "a,b,0.7,1", "c,d,0.7,1", "b,a,0.7,0"], "line 4: .* mated on another line"),
        (["person1,person2,score,mated", "a,a,0.7,1", "b,b,0.7,1", "c,c,0.6,0"], "line 4: .* contradicts the two"),
        (["person1,person2,score", "Ann,ann,0.7", "Ann,Bo,0.1"], "'Ann' and 'ann' could be one person or two"),
        (["person1,person2,score", "007,7,0.7", "7,8,0.1"], "could be one person or two"),
        (["person1,person2,score", "NaN,NaN,0.7", "7,8,0.1"], "have no person"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_score_table_that_could_mean_two_things_is_refused(tmp_path, lines, message):
    with pytest.raises(FaceuqError, match=message):
        read_scores(tmp_path, *lines)


def with_failures(tmp_path, column, code, **options):
    scores, mated, _ = random_scores(0)
    values = 1 - scores if column == "distance" else scores
    values[::12] = code
    return read_scores(tmp_path, f"{column},mated", *map("{},{:d}".format, values, mated.tolist()), **options)


@pytest.mark.parametrize(("column", "code"), [("distance", -1), ("distance", 999), ("score", -1), ("score", -999)])
def test_a_code_for_a_failure_is_no_score(tmp_path, column, code):
    dataset = with_failures(tmp_path, column, code)
    assert np.flatnonzero(np.isnan(dataset.scores)).tolist() == list(range(0, 3000, 12))
    assert "250 pairs" in dataset.notes[0]


@pytest.mark.parametrize(("column", "code"), [("score", 0), ("score", 5), ("distance", 5)])
def test_a_value_that_may_be_such_a_code_needs_the_users_word(tmp_path, column, code):
    with pytest.raises(FaceuqError, match=f"data.failed={code}"):
        with_failures(tmp_path, column, code)
    assert np.isnan(with_failures(tmp_path, column, code, failed=code).scores).sum() == 250
    assert not np.isnan(with_failures(tmp_path, column, code, failed="nan").scores).any()


def test_clamped_and_whole_scores_hold_no_code(tmp_path):
    scores, mated, _ = random_scores(0)
    for values in (scores.clip(0, 0.5), (10 * scores).round(), (100 * scores).round()):
        assert not read_scores(tmp_path, "score,mated", *map("{},{:d}".format, values, mated.tolist())).notes


@pytest.mark.parametrize(
    "lines",
    [
        ["img1,img2,label", "a,b,1", "a,c,0"],
        ["Same,Image B,Image A", "Yes,b,a", "No,c,a"],
        ["a,b,Yes", "a,c,No"],
        ["a b True", "a c False"],
        ["0,1,2", "a,b,1", "a,c,0"],
        [",0,1,2", "0,a,b,1", "1,a,c,0"],
    ],
    ids=lambda lines: lines[0],
)
def test_a_pair_lists_columns_are_found(tmp_path, lines):
    dataset = PairList(write_lines(tmp_path / "p.csv", *lines)).dataset
    assert np.array(dataset.faces.names.to_pylist())[dataset.pairs.index].tolist() == [["a", "b"], ["a", "c"]]
    assert dataset.pairs.mated.tolist() == [True, False]


def test_no_row_is_taken_for_a_header(tmp_path):
    worded = write_lines(tmp_path / "p.csv", "c,d,same", "a,b,same", "1,2,genuine", "a,c,different")
    assert PairList(worded).dataset.pairs.mated.tolist() == [True, True, True, False]
    numbered = write_lines(tmp_path / "match.csv", "1,2", "2,1", "0,1")
    assert read_template_pairs(numbered, np.arange(3), labelled=False)[0].tolist() == [[1, 2], [2, 1], [0, 1]]


def test_a_pair_lists_groups_are_used(tmp_path, faces, recognizer):
    names = [file.relative_to(faces) for file in sorted(faces.glob("*/0[01].jpg"))]
    rows = [
        f"{a},{b},{a.parent == b.parent},{'door' if at % 5 else 'desk'}"
        for at, a in enumerate(names[::2])
        for b in names[1::2]
    ]
    listing = write_lines(tmp_path / "p.csv", "reference,probe,mated,Group", *rows)
    results = evaluate(tmp_path / "out", "data=pairs", f"data.pairs={listing}", f"data.root={faces}", *recognizer)
    assert {name: group["mated"] for name, group in results["groups"]["group"].items()} == {"desk": 5, "door": 20}


def embedding_table(tmp_path, columns, **options):
    rows, person = random_embeddings()
    table = pd.DataFrame(rows).add_prefix(options.pop("prefix", "f"))
    given = {
        "name": [f"p{who}/{at}.jpg" for at, who in enumerate(person)],
        "label": person,
        "blur": person / 7,
        "id": range(len(rows)),
    }
    for name in reversed(columns):
        table.insert(0, name, given[name])
    table.to_csv(tmp_path / "e.csv", **{"index": False} | options)
    return Embeddings(tmp_path / "e.csv")


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["name", "label"], {}),
        (["label"], {"prefix": "dim_", "index": True}),
        (["blur", "name"], {}),
        (["id", "name"], {}),
        (["name"], {"prefix": ""}),
        (["name"], {"header": False}),
    ],
)
def test_only_an_embeddings_own_columns_are_its_dimensions(tmp_path, columns, options):
    dataset, (rows, person) = embedding_table(tmp_path, columns, **options).dataset, random_embeddings()
    np.testing.assert_allclose(dataset.embeddings, rows, atol=1e-7)
    assert dataset.faces.person.tolist() == person.tolist()


def test_a_label_among_the_dimensions_and_faces_without_a_person_are_refused(tmp_path):
    with pytest.raises(FaceuqError, match="dimension 1 holds whole numbers"):
        embedding_table(tmp_path, ["name", "label"], header=False).read()
    rows, person = random_embeddings()
    np.savez(tmp_path / "e.npz", embeddings=rows, person=np.where(person < 28, person, np.nan))
    with pytest.raises(FaceuqError, match="12 faces have no person"):
        Embeddings(tmp_path / "e.npz").read()


def located(tmp_path, header, values):
    write_face(tmp_path / "faces/a/1.jpg")
    file = write_lines(tmp_path / "l.txt", *header, " ".join(["a/1.jpg", *map(str, np.ravel(values))]))
    return Folders(tmp_path / "faces", landmarks=file).dataset.faces


CELEBA = "lefteye_x lefteye_y righteye_x righteye_y nose_x nose_y leftmouth_x leftmouth_y rightmouth_x rightmouth_y"


@pytest.mark.parametrize(
    ("header", "values"),
    [
        (["file x1 x2 x3 x4 x5 y1 y2 y3 y4 y5"], TEMPLATE.T),
        (["image y0 x0 y1 x1 y2 x2 y3 x3 y4 x4"], TEMPLATE[:, ::-1]),
        (["1", CELEBA], TEMPLATE),
        ([], TEMPLATE.T),
        ([], TEMPLATE[[1, 0, 2, 4, 3]]),
        ([], TEMPLATE[:, ::-1]),
    ],
)
def test_landmarks_are_put_in_order(tmp_path, header, values):
    np.testing.assert_allclose(located(tmp_path, header, values).landmarks[0], TEMPLATE, atol=1e-4)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("file left top right bottom", [2, 4, 22, 34]),
        ("file x1 y1 x2 y2", [2, 4, 22, 34]),
        ("file h w y x", [30, 20, 4, 2]),
    ],
)
def test_a_box_is_what_its_header_says(tmp_path, header, values):
    assert located(tmp_path, [header], values).boxes.tolist() == [[2, 4, 20, 30]]


@pytest.mark.parametrize(
    ("header", "values", "message"),
    [
        ([], TEMPLATE[[2, 3, 0, 1, 4]], "do not form faces"),
        ([], TEMPLATE / 112, "Give them in pixels"),
        (["file x1 y1 x2 y2 x3 y3"], TEMPLATE[:3], "but not all"),
        (["file cx cy w h"], [12, 19, 20, 30], "does not say which column"),
    ],
)
def test_places_that_make_no_sense_are_refused(tmp_path, header, values, message):
    with pytest.raises(FaceuqError, match=message):
        located(tmp_path, header, values)
