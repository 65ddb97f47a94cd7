"""A paper's tables and figures, and the command that makes them."""

import copy
import csv
import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from helpers import QUIET, evaluate, metrics_of, random_scores, run, write_lines

import faceuq
from faceuq import FaceuqError, metrics
from faceuq.datamodules import Scores
from faceuq.report.comparison import Comparison
from faceuq.report.latex import to_latex
from faceuq.report.runs import Evaluated, Place, in_grid, open_evaluation


def score_file(path, seed):
    """With a quality, one nearly as good, and one that says nothing."""
    scores, mated, quality = random_scores(seed, 6000)
    rng = np.random.default_rng(seed + 100)
    qualities = {"good": quality, "close": quality + rng.normal(0, 0.04, 6000), "useless": rng.random(6000)}
    header = ["score", "mated", *(f"{name}_quality" for name in qualities)]
    columns = [scores, mated.astype(int), *qualities.values()]
    return write_lines(path, ",".join(header), *(",".join(map(str, row)) for row in zip(*columns, strict=True)))


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    places = [Place(recognizer, data) for recognizer in ("A_1", "B & 5%") for data in ("day", "night")]
    runs = {}
    for seed, place in enumerate(places):
        data = Scores(score_file(folder / f"{seed}.csv", seed), name=place.data)
        runs[place] = open_evaluation(faceuq.evaluate(data, label=place.recognizer))
    return runs


def with_figures(run, **figures):
    return run._replace(metrics=copy.deepcopy(run.metrics) | figures)


@pytest.mark.parametrize("limit", [0.05, 0.35, 0.9])
def test_the_limit_is_an_option_of_both_conventions(tmp_path, limit):
    scores, mated, quality = random_scores(0, 6000)
    options = ["data=scores", f"data.path={score_file(tmp_path / 's.csv', 0)}", f"evaluation.pauc_limit={limit}"]
    results = evaluate(tmp_path / "out", *options, "evaluation.fmr=0.01")
    fixed = metrics.error_vs_reject(scores, mated, quality, 0.01)
    refit = metrics.error_vs_reject(scores, mated, quality, 0.01, "refit", grid=np.arange(91) / 100)
    found = [results[key]["good"] for key in ("pauc", "pauc_area", "refit_pauc", "refit_pauc_area")]
    expected = [area for curve in (fixed, refit) for area in (curve.relative_pauc(limit), curve.pauc(limit))]
    assert found == pytest.approx(expected, rel=1e-4)
    low, high = results["intervals"]["pauc"]["useless"]
    assert low < 1 < high < 1.2


def test_a_table_has_blocks_the_mean_the_best_and_its_ties(grid):
    first = grid[Place("A_1", "day")]
    tests = {"a - b": {"p": 0.3}, "a - c": {"p": 0.01}}
    day = {"a": 0.5, "b": 0.52, "c": 0.7, "score_uncertainty_full": 0.1, "random": 1, "oracle": 0.2}
    night = {"a": 0.8001, "b": 0.8, "oracle": 0.4}
    runs = {
        Place("A_1", "day"): with_figures(
            first,
            pauc=day,
            paired_tests={"pauc": tests},
            refit_pauc={"score_uncertainty_full": 0.3},
            seconds_per_face={"a": 0.004},
        ),
        Place("A_1", "night"): with_figures(first, pauc=night, paired_tests={"pauc": {"b - a": {"p": 0.9}}}),
    }
    assert to_latex(Comparison(runs).tables["paper_pauc"]).splitlines()[3:-2] == [
        r"Method & day & night & Mean & ms per face \\",
        r"\midrule",
        r"\multicolumn{5}{l}{\emph{A\_1}} \\",
        r"a & \textbf{0.500} & \textbf{0.800} & \textbf{0.650} & 4.0 \\",
        r"b & 0.520\rlap{$^\dagger$} & \textbf{0.800} & 0.660 & - \\",
        r"c & 0.700 & - & - & - \\",
        r"score uncertainty, full covariance & 0.300\rlap{$^\ddagger$} & - & - & - \\",
        r"oracle & 0.200 & 0.400 & 0.300 & - \\",
    ]


def test_unlike_conventions_are_not_mixed_silently(grid):
    day, night = Place("A_1", "day"), Place("A_1", "night")
    with pytest.raises(FaceuqError, match=r"up to 0\.2 and 0\.3"):
        Comparison(grid | {night: with_figures(grid[night], pauc_limit=0.3)})
    easier = with_figures(grid[night], operating_points=[{"target_fmr": 0.01}])
    header = Comparison({day: grid[day], night: easier}).tables["paper_pauc"].header
    assert header[2:4] == ["day (FMR 0.001)", "night (FMR 0.01)"]


def test_each_method_has_one_style_in_every_panel_and_needs_no_colour(grid):
    first = Place("A_1", "day")
    without_one = [replace(chart, series=chart.series[1:]) for chart in grid[first].charts]
    without_one = [chart for chart in without_one if chart.series]
    figure = Comparison(grid | {first: grid[first]._replace(charts=without_one)}).plots["reject_fixed"]
    assert [axes.get_title() for axes in figure.axes] == ["\n".join(place) for place in grid]
    assert figure.get_figwidth() < 3.5
    lines = [line for axes in figure.axes for line in axes.get_lines()]
    styles = {(line.get_label(), line.get_color(), line.get_linestyle(), line.get_marker()) for line in lines}
    assert len(styles) == len({style[0] for style in styles}) == len({style[2:] for style in styles}) == 5


def test_runs_of_one_name_are_told_apart_by_their_files():
    def evaluated(weights, root):
        options = {"recognizer.weights": weights, "data.root": root}
        return Evaluated({"run": {"label": "onnx", "data": "folders"}}, [], None, options)

    runs = [evaluated(weights, root) for weights in ("/a/r50/m.onnx", "/b/r100/m.onnx") for root in ("x/day", "night")]
    expected = [(f"onnx, {name}", f"folders, {data}") for name in ("r50", "r100") for data in ("day", "night")]
    assert list(in_grid(runs)) == expected
    assert list(in_grid(runs[:1] * 2)) == [("onnx (1)", "folders"), ("onnx (2)", "folders")]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_table_compiles(tmp_path, grid):
    tables = "\n\n".join(map(to_latex, Comparison(grid).tables.values()))
    write_lines(
        tmp_path / "paper.tex",
        r"\documentclass{article}\usepackage{booktabs}\begin{document}",
        tables,
        r"\end{document}",
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_a_study_evaluates_and_compares(tmp_path, faces, recognizer):
    name = "Mine, ${new} [1]"
    data = ["--data", "Drawn = faces", "data=folders", f"data.root={faces}"]
    run("faceuq", "study", "--recognizer", name, *recognizer, *data, "--all", *QUIET, "--output", tmp_path)
    header, *rows = csv.reader(io.StringIO((tmp_path / "paper_pauc.csv").read_text()))
    assert header == ["Recogniser", "Method", "Drawn = faces", "Mean", "ms per face"]
    (norm,) = (row for row in rows if row[1] == "embedding norm")
    assert norm[0] == name
    assert float(norm[2]) == metrics_of(tmp_path / "mine-new-1/drawn-faces")["pauc"]["embedding_norm"]
    assert float(norm[4]) > 0
    assert (tmp_path / "plots/reject_refit.pdf").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recognizer=onnx"], "takes a name"),
        (["My", "model", "recognizer=onnx"], "quotes around a name"),
        (["A", "label=B"], "sets label itself"),
        (["A b", "mirror=true", "--recognizer", "a-B", "mirror=false"], "a name of its own"),
    ],
)
def test_a_mistyped_study_stops_at_once(tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run("faceuq", "study", "--data", "D", "data=synthetic", "--output", tmp_path, "--recognizer", *arguments)
