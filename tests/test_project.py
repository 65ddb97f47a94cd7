"""The architecture, the wheel, and the commands that the docs show."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from helpers import QUIET, ROOT, TINY, evaluate, metrics_of, run
from test_onnx import export

import faceuq
from faceuq import FaceuqError, load_recognizer, metrics
from faceuq.datamodules import Folders
from faceuq.imaging.decoding import decode

OUTER = ("lightning_modules", "datamodules", "callbacks")


def imports(file):
    """Absolute names, with relative ones resolved."""
    package = ["faceuq", *file.relative_to(ROOT).parts[2 if file.is_relative_to(ROOT / "src") else 0 : -1]]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) + 1 - node.level], node.module] if node.level else [node.module]
            yield from (".".join(filter(None, [*base, alias.name])) for alias in node.names)


def test_nothing_imports_the_outer_folders():
    """import-linter checks the layers, but cannot see these folders under their installed names."""
    files = [file for folder in ("src/faceuq", *OUTER) for file in (ROOT / folder).glob("**/*.py")]
    assert len(files) > 50
    for file in files:
        home, names = file.relative_to(ROOT).parts[0], [name.split(".") for name in imports(file)]
        assert not [
            name for name in names if name[0] in OUTER or (name[0] == "faceuq" and name[1] in set(OUTER) - {home})
        ], file


def test_the_wheel_is_complete_and_runs_from_an_empty_folder(tmp_path, faces, recognizer):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "outputs", "*.egg-info", "__pycache__", "build", "dist"),
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if name.startswith("faceuq/")}
    expected = {
        file.relative_to(source / "src").as_posix() for file in source.glob("src/faceuq/**/*") if file.is_file()
    }
    expected |= {
        f"faceuq/{file.relative_to(source).as_posix()}"
        for folder in (*OUTER, "configs")
        for file in source.glob(f"{folder}/**/*")
        if file.is_file()
    }
    assert packed == expected

    (empty := tmp_path / "empty").mkdir()
    script = (
        "import sys, faceuq.configs, faceuq.cli.scripts as s; assert '/site/' in s.__file__ and '/site/' in"
        " faceuq.configs.__file__; s.evaluate()"
    )
    arguments = ["data=folders", f"data.root={faces}", *recognizer, *QUIET, "output_dir=out"]
    subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=empty,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        check=True,
    )
    assert metrics_of(empty / "out")["counts"]["faces"] == 125


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def named_files(page):
    """The blocks of code that a page gives a file's name."""
    return dict(re.findall(r"In\s`([\w/.]+)`:\n\n```\w+\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines())
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:1] == ["faceuq"]:
            yield words
        elif words[:1] == ["python"] and words[1] in ("train.py", "evaluate.py"):
            yield [words[1].removesuffix(".py"), *words[2:]]


PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]


DOCUMENTED = [words for page in PAGES for words in commands(page) if "--config-dir" not in words]  # those run below


@pytest.mark.parametrize("words", DOCUMENTED, ids=" ".join)
def test_every_documented_command_is_understood(words, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    reached = []
    for target in (
        "workflows.training.train",
        "workflows.evaluation.evaluate",
        "cli.verify.run",
        "cli.check.run",
        "cli.adapt.run",
        "cli.limits.run",
        "cli.enrol.run",
        "cli.search.run",
        "cli.gallery.run",
        "cli.rank.run",
        "cli.study.run",
        "cli.compare.write_comparison",
    ):
        monkeypatch.setattr(f"faceuq.{target}", lambda *arguments, **_: reached.append(arguments))
    run(*words)
    assert reached


@pytest.fixture
def workspace(tmp_path, monkeypatch, trained, verifier, train_faces, faces):
    """The files that the docs' examples name. Plots would take most of the time, and other tests draw them."""
    monkeypatch.setattr("faceuq.report.plots.save_plot", lambda plot, folder: b"")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, target in {
        "faces/train": train_faces,
        "faces/test": faces,
        "faces/other": train_faces,
        "camera": faces,
        "verifier": verifier,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    for name, at in (("a.jpg", 0), ("b.jpg", 1)):
        shutil.copy(faces / f"generated_test_0000/0{at}.jpg", name)
    for name in ("model.onnx", "other.onnx"):
        export(load_recognizer("trained", trained), name)
    for name, content in named_files("docs/extending.md").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)


def run_the_commands(page):
    """As they are written, but with less training."""
    for script, *words in commands(page):
        if script == "faceuq":
            extra = []
        elif script == "evaluate":
            extra = QUIET
        elif "experiment=confidence" in words:
            extra = [*QUIET, "confidence.steps=30", "confidence.copies=1", "confidence.cameras=1"]
        else:
            extra = [*TINY[1:], "budget.pretrained=false", "budget.teacher_steps=4", "budget.steps=60"]
        run(script, *(word for word in words if word != "budget=small"), *extra)


def test_the_tasks_run_as_written(tmp_path, workspace):
    run_the_commands("docs/tasks.md")
    assert "sharpness" in (tmp_path / "out/sweep/comparison/pauc.tex").read_text()
    assert "review" in metrics_of(tmp_path / "out/check")["policy"]


def test_the_camera_commands_run_as_written(tmp_path, workspace):
    run_the_commands("docs/cameras.md")
    assert (tmp_path / "out/at_camera/adaptation.safetensors").is_file()


def test_the_search_commands_run_as_written(tmp_path, workspace):
    run_the_commands("docs/search.md")
    assert "fnir" in metrics_of(tmp_path / "out/search")["search"]


def test_the_plug_ins_run_as_written(tmp_path, workspace):
    run_the_commands("docs/extending.md")
    assert "sharpness" in metrics_of(tmp_path / "out/sharpness")["pauc"]

    faces = pq.read_table(tmp_path / "out/mean_score/faces.parquet").to_pandas().set_index("file")
    pairs = pq.read_table(tmp_path / "out/mean_score/pairs.parquet").to_pandas().query("mated")
    lower = np.minimum(*(faces.mean_score[pairs[side].astype(str)].to_numpy() for side in ("reference", "probe")))
    assert np.corrcoef(lower, pairs.score)[0, 1] > 0.15

    results = metrics_of(tmp_path / "out/quality_aware")
    assert list(results["decision_risk"]) == ["intuitive", "propagated", "quality_aware", "random", "oracle"]
    pairs = pq.read_table(tmp_path / "out/quality_aware/pairs.parquet").to_pandas()
    risk = metrics.decision_risk(pairs.score, pairs.mated, pairs.quality_aware_confidence).relative_pauc()
    assert results["decision_risk"]["quality_aware"] == risk != results["decision_risk"]["intuitive"]


def test_the_example_of_gradients_gives_those_of_the_plain_network(tmp_path, workspace, trained, faces, recognizer):
    from my_gradients import Steadiness

    option = "+estimators.steady._target_=my_gradients.Steadiness"
    evaluate(tmp_path / "out", "data=folders", f"data.root={faces}", *recognizer, option)
    table = pq.read_table(tmp_path / "out/faces.parquet")
    network = load_recognizer("trained", trained)
    for name, quality in zip(table["file"].to_pylist()[:3], table["steady"].to_pylist(), strict=False):
        pixels = torch.tensor(decode((faces / name).read_bytes()))[None].float().requires_grad_()
        network(pixels).norm().backward()
        assert quality == pytest.approx(-float(pixels.grad.abs().mean()), rel=1e-3)
    with pytest.raises(FaceuqError, match="needs gradients"):
        faceuq.evaluate(Folders(faces), load_recognizer("onnx", "model.onnx"), estimators={"steady": Steadiness()})


def test_the_python_examples_run_as_written(workspace):
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert 0 < names["point"].fnmr < 1
    assert names["result"].decision in ("accept", "review", "reject")
    assert names["evaluation"].metrics == metrics_of("out/python")
    assert list(names["comparison"].metrics) == ["with a verifier", "onnx"]
