"""faceuq replaces only what it wrote, never an input, and leaves a whole result whatever happens."""

import errno
import json
import os
import shutil
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import QUIET, evaluate, random_embeddings, run, write_lines
from test_verifier import clear_pair

from faceuq import Verifier
from faceuq.io.outputs import Output, complete_interrupted


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not {"runs", ".faceuq"} & set(path.parts)
    }


def as_first_released(folder):
    """Version 0.1.0 wrote the same files, but no list of them."""
    shutil.rmtree(folder / ".faceuq")
    for record in folder.glob("runs/*/config.yaml"):
        settings = yaml.safe_load(record.read_text())
        record.write_text(yaml.safe_dump({k: v for k, v in settings.items() if not k.startswith(("run.", "check_in"))}))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Embeddings with a quality and a failure, for which every file is written."""
    rows, person = random_embeddings(noise=1.5)
    rows *= np.linspace(1, 2, len(rows))[:, None]
    rows[0] = np.nan
    np.savez(path := tmp_path_factory.mktemp("data") / "e.npz", embeddings=rows, person=person)
    return ["data=embeddings", f"data.path={path}"]


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    evaluate(folder := tmp_path_factory.mktemp("finished"), *data, plots=True)
    return folder


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def scores(tmp_path):
    rows = (f"{at % 2 + at % 7 / 4},{at % 2}" for at in range(100))
    return ["data=scores", f"data.path={write_lines(tmp_path / 's.csv', 'score,mated', *rows)}"]


@pytest.mark.parametrize("released", [False, True])
def test_overwriting_removes_the_old_result_and_nothing_else(out, scores, released):
    if released:
        as_first_released(out)
        write_lines(out / ".partial-0123456789ab/half", "x")
    own = [write_lines(out / name, "mine") for name in ("plots/mine.png", "runs/evaluate/notes.txt", "ranking.csv")]
    evaluate(out, *scores, "overwrite=true")
    assert [file.read_text() for file in own] == ["mine\n"] * 3
    tables = {f"{name}.parquet" for name in ("pairs", "faces", "curves")}
    assert set(contents(out)) == {
        "metrics.json",
        "report.html",
        "report_shareable.html",
        *tables,
        "plots/mine.png",
        "ranking.csv",
    }


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("name", ["ranking.csv", "failures.csv", "report.html", "pairs.parquet"])
def test_a_users_file_under_one_of_our_names_is_never_replaced(out, data, name, released):
    if released:
        as_first_released(out)
    write_lines(out / name, "mine")
    before = contents(out)
    with pytest.raises(SystemExit, match=f"holds {name}, which this command did not write"):
        evaluate(out, *data, "overwrite=true")
    assert contents(out) == before


def test_a_result_without_its_metrics_is_still_not_replaced_unasked(out, data):
    (out / "metrics.json").rename(out / "first.json")
    with pytest.raises(SystemExit, match="pass overwrite=true"):
        evaluate(out, *data)


def test_an_input_is_never_replaced(out, tmp_path):
    before = contents(out)
    (tmp_path / "link.parquet").symlink_to(out / "pairs.parquet")
    for path in (out / "pairs.parquet", tmp_path / "link.parquet"):
        with pytest.raises(SystemExit, match="is an input of this command"):
            evaluate(out, "data=scores", f"data.path={path}", "overwrite=true")
    assert contents(out) == before


def test_nothing_is_written_through_a_link_or_over_another_programs_run(tmp_path, scores):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/plots").symlink_to(tmp_path / "theirs")
    with pytest.raises(SystemExit, match="did not write"):
        evaluate(tmp_path / "out", *scores, plots=True)
    assert not list((tmp_path / "theirs").iterdir())
    record = write_lines(tmp_path / "other/runs/evaluate/config.yaml", "lr: 0.1")
    with pytest.raises(SystemExit, match="did not write"):
        evaluate(tmp_path / "other", *scores, "overwrite=true")
    assert record.read_text() == "lr: 0.1\n"


@pytest.mark.parametrize("released", [False, True])
def test_a_verifier_is_replaced_around_the_users_files(tmp_path, verifier, scores, released):
    out = shutil.copytree(verifier.parent, tmp_path / "out")
    if released:
        as_first_released(out)
    own = write_lines(out / "verifier/notes.txt", "mine")
    fit = ["train", "experiment=confidence", "confidence.steps=20", *QUIET, f"output_dir={out}", "overwrite=true"]
    with pytest.raises(SystemExit, match="is an input of this command"):
        run(*fit, *scores, "recognizer=trained", f"recognizer.weights={out / 'verifier'}")
    table = write_lines(tmp_path / "t.csv", "score,mated", *(f"{at % 2 + at / 999},{at % 2}" for at in range(400)))
    run(*fit, "data=scores", f"data.path={table}")
    assert {file.name for file in own.parent.iterdir()} == {
        "notes.txt",
        "error_curves.json",
        "verifier.json",
        "seen.json",
        "calibrator.safetensors",
    }
    assert Verifier.load(out).model.population["data"] == "scores"


@pytest.mark.parametrize("released", [False, True])
def test_a_comparison_replaces_only_a_comparison(out, finished, tmp_path, released):
    before = contents(out)
    with pytest.raises(SystemExit, match=r"report\.html, which this command did not write"):
        run("faceuq", "compare", out, finished, "--output", out, "--overwrite")
    assert contents(out) == before
    run("faceuq", "compare", out, finished, "--output", tmp_path / "both")
    if released:
        as_first_released(tmp_path / "both")
    own = write_lines(tmp_path / "both/plots/mine.png", "mine")
    run("faceuq", "compare", out, "--output", tmp_path / "both", "--overwrite")
    assert own.exists()
    assert "1 evaluations" in (tmp_path / "both/report.html").read_text()


def test_a_sweep_leaves_the_users_files_in_its_comparison(tmp_path, scores):
    own = write_lines(tmp_path / "comparison/error_rates.csv", "mine")
    with pytest.raises(SystemExit, match="did not write"):
        run("evaluate", *scores, *QUIET, "seed=0,1", "--multirun", f"output_dir={tmp_path}")
    assert own.read_text() == "mine\n"


def test_a_report_replaces_only_such_a_report(tmp_path, verifier, faces, out):
    first, second = (shutil.copy(file, tmp_path) for file in clear_pair(verifier, faces))
    verify = ["faceuq", "verify", first, second, "--verifier", verifier, "--overwrite", "--report"]
    for target in map(Path, (first, out / "report.html")):
        before = target.read_bytes()
        with pytest.raises(SystemExit, match="never replaced"):
            run(*verify, target)
        assert target.read_bytes() == before
    for prior in ("0.5", "0.1"):
        run(*verify, tmp_path / "case.html", "--prior", prior)
    assert "prior of 10%" in (tmp_path / "case.html").read_text()


def test_a_full_disk_leaves_the_old_result(out, data, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space")

    before = contents(out)
    monkeypatch.setattr("faceuq.report.evaluation.write_page", full)
    with pytest.raises(SystemExit, match="Free some space"):
        evaluate(out, *data, "overwrite=true")
    assert contents(out) == before
    assert os.listdir(out / ".faceuq") == ["evaluate.json"]


def publish(folder, text, names):
    with Output(folder, "job") as output, output.replacing(marker="done") as new:
        for name in names:
            write_lines(new / name, text)


def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(tmp_path):
    old, new = ["a", "plots/b", "gone", "done"], ["a", "plots/b", "added", "done"]
    whole = [dict.fromkeys(names, text) for names, text in ((old, b"old\n"), (new, b"new\n"))]
    for step in count(1):
        publish(folder := tmp_path / str(step), "old", old)
        if not (child := os.fork()):
            steps = count(1)

            def die(event, _, step=step, steps=steps):
                if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "open") and next(steps) == step:
                    os._exit(9)

            sys.addaudithook(die)
            publish(folder, "new", new)
            os._exit(0)
        survived = os.waitpid(child, 0)[1] == 0
        found = contents(folder)
        assert len(set(found.values())) <= 1
        assert found in whole or "done" not in found
        complete_interrupted(folder)
        assert contents(folder) in whole
        publish(folder, "newer", new)
        assert os.listdir(folder / ".faceuq") == ["job.json"]
        if survived:
            break
    assert step > 30


def test_a_list_of_files_cannot_reach_outside_its_folder(tmp_path):
    publish(tmp_path / "out", "same", ["done"])
    own = write_lines(tmp_path / "mine", "same")
    listing = json.loads((tmp_path / "out/.faceuq/job.json").read_text())
    listing["files"] |= dict.fromkeys(("../mine", str(own)), listing["files"]["done"])
    (tmp_path / "out/.faceuq/job.json").write_text(json.dumps(listing))
    publish(tmp_path / "out", "new", ["done"])
    plan = json.dumps(listing | {"files": {"mine": ""}, "replaces": {}})
    write_lines(tmp_path / "out/.faceuq/job.ready/plan.json", plan).with_name("new").symlink_to(tmp_path)
    complete_interrupted(tmp_path / "out")
    assert own.exists()


def test_a_second_run_in_one_folder_is_refused(tmp_path, scores):
    with Output(tmp_path / "out", "evaluate"), pytest.raises(SystemExit, match="Another run is writing"):
        evaluate(tmp_path / "out", *scores, "overwrite=true")
    assert evaluate(tmp_path / "out", *scores)
