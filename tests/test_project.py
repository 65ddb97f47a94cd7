"""The architecture, the wheel, and the commands that the docs show."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import QUIET, ROOT, TINY, metrics_of, run
from test_onnx import export

from faceuq import load_recognizer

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


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines())
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:1] == ["faceuq"]:
            yield words
        elif words[:1] == ["python"] and words[1] in ("train.py", "evaluate.py"):
            yield [words[1].removesuffix(".py"), *words[2:]]


PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]


@pytest.mark.parametrize("words", [words for page in PAGES for words in commands(page)], ids=" ".join)
def test_every_documented_command_is_understood(words, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    reached = []
    for target in (
        "workflows.training.train",
        "workflows.evaluation.evaluate",
        "cli.verify.run",
        "cli.rank.run",
        "cli.compare.write_comparison",
    ):
        monkeypatch.setattr(f"faceuq.{target}", lambda *arguments, **_: reached.append(arguments))
    run(*words)
    assert reached


@pytest.fixture
def workspace(tmp_path, monkeypatch, trained, verifier, train_faces, faces):
    """The files that the docs' examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, target in {
        "faces/train": train_faces,
        "faces/test": faces,
        "faces/other": train_faces,
        "verifier": verifier,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    for name, at in (("a.jpg", 0), ("b.jpg", 1)):
        shutil.copy(faces / f"generated_test_0000/0{at}.jpg", name)
    for name in ("model.onnx", "other.onnx"):
        export(load_recognizer("trained", trained), name)
    (tmp_path / "my_quality.py").write_text(blocks("docs/extending.md", "python")[0])


def test_the_tasks_run_as_written(tmp_path, workspace):
    smaller = {
        "confidence": ["confidence.steps=30", "confidence.copies=1"],
        "other": [*TINY[1:], "budget.pretrained=false", "budget.teacher_steps=4"],
    }
    for script, *words in commands("docs/tasks.md"):
        extra = (
            []
            if script == "faceuq"
            else (
                QUIET
                if script == "evaluate"
                else [*QUIET, *smaller["confidence" if "experiment=confidence" in words else "other"]]
            )
        )
        run(script, *(word for word in words if word != "budget=small"), *extra)
    assert "sharpness" in (tmp_path / "out/sweep/comparison/pauc.tex").read_text()
    assert "review" in metrics_of(tmp_path / "out/check")["policy"]


def test_the_python_examples_run_as_written(workspace):
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert 0 < names["point"].fnmr < 1
    assert names["result"].decision in ("accept", "review", "reject")
