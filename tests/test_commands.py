"""The command line: paths as people type them, short errors, and runs that are cut short."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import miniatures
import numpy as np
import pytest
from helpers import (
    QUIET,
    ROOT,
    TINY,
    WITH_TESTS,
    command,
    evaluate,
    launch,
    metrics_of,
    random_scores,
    run,
    write_lines,
)
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from test_onnx import export
from torch.utils.data import get_worker_info

from faceuq import Verifier, load_recognizer
from faceuq.cli.overrides import prepare
from faceuq.io.atomic import atomic


@pytest.fixture
def scores(tmp_path):
    return write_lines(
        tmp_path / "scores.csv",
        "score,mated",
        *(f"{score},{label}" for score, label, _ in zip(*random_scores(0, 400), strict=True)),
    )


@pytest.mark.parametrize(
    "name", ["a b, c=d (1) [2]", "José ü", "~tilde", "1e5", 'it\'s "so"', "${oc.env:HOME}", "back\\slash\\"]
)
def test_any_path_can_be_typed_plainly(tmp_path, monkeypatch, scores, name):
    monkeypatch.chdir(tmp_path)
    scores.rename(name)
    output = f"out {name}".replace("$", "")  # Hydra itself expands ${...} in output_dir
    evaluate(output, "data=scores", f"data.path={name}")
    assert sorted(os.listdir()) == sorted([name, output])


def test_home_is_expanded_and_quoting_twice_changes_nothing(monkeypatch):
    monkeypatch.setenv("HOME", "/home/some one")
    once = prepare(["data.root=~/a,b", "seed=1", "--cfg", "job", "qualities.ofiq=q=1.csv"])
    assert prepare(once) == once
    assert once[:2] == ["--cfg", "job"]
    values = [override.value() for override in OverridesParser.create().parse_overrides(once[2:])]
    assert OmegaConf.to_container(OmegaConf.create(values), resolve=True) == ["/home/some one/a,b", 1, "q=1.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate", "Choose data=NAME"),
        ("evaluate data=pairs", "needs data.pairs="),
        ("evaluate data=fodlers", "Choose from: .*folders"),
        ("evaluate data=folders data.roto=x", "Did you mean data.root"),
        ("evaluate data=folders stray", "Options are written name=value"),
        ("evaluate data=folders data.root=/nowhere", "/nowhere does not exist"),
        ("evaluate data=folders data.root={faces}", "needs a recogniser"),
        ("evaluate data=folders data.root={faces} recognizer=arcface", "needs recognizer.weights="),
        (
            (
                "evaluate data=folders data.root={faces} recognizer=arcface"
                " recognizer.weights={trained}/recognizer.safetensors"
            ),
            "Use recognizer=trained",
        ),
        (
            "evaluate data=folders data.root={faces} {recognizer} pcnet={trained}/recognizer.safetensors",
            "not a faceuq.quality file",
        ),
        ("evaluate data=folders data.root={faces} {recognizer} dropout.mode=fast", "Choose from: closed_form"),
        ("evaluate data=folders data.root={faces} {recognizer} evaluation.fmr=5", "between 0 and 1"),
        ("evaluate data=folders data.root={faces} {recognizer} data.batch_size=many", "whole number"),
        ("evaluate data=folders data.root={faces} {recognizer} +estimators.x._target_=no.such.Thing", "no.such.Thing"),
        (
            "evaluate data=folders data.root={faces} {recognizer} trainer=ddp seed=1,2 --multirun",
            "cannot start trainer=ddp",
        ),
        ("train data=folders data.root={faces}", "Choose experiment=NAME"),
        ("train experiment=classifier data=folders data.root={faces} model.backbone=resnet19", "Did you mean"),
        ("train experiment=pcnet data=folders data.root={faces}/generated_test_0000", "not in a folder per person"),
        ("train experiment=confidence data=folders data.root={faces}", "needs a recogniser"),
    ],
)
def test_a_mistake_ends_in_a_few_lines(tmp_path, faces, trained, recognizer, arguments, message):
    with pytest.raises(SystemExit, match=message) as failure:
        run(
            *arguments.format(faces=faces, trained=trained, recognizer=" ".join(recognizer)).split(),
            *QUIET,
            f"output_dir={tmp_path / 'out'}",
        )
    assert len(str(failure.value).splitlines()) <= 3


def test_a_failure_exits_with_an_error_and_no_traceback(tmp_path):
    result = launch("evaluate", "data=scores", "data.path=absent.csv", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (
        1,
        "Error: The score file absent.csv does not exist. Check the path.\n",
    )


def test_results_are_never_overwritten_unasked(tmp_path, scores, train_faces, trained):
    options = ["data=scores", f"data.path={scores}"]
    evaluate(tmp_path / "out", *options)
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(SystemExit, match=r"already holds metrics\.json"):
        evaluate(tmp_path / "out", *options)
    assert evaluate(tmp_path / "out", *options, "overwrite=true", "label=new")["run"]["label"] == "new"
    assert (tmp_path / "out/notes.txt").exists()
    with pytest.raises(SystemExit, match=r"already holds report\.html"):
        evaluate(write_lines(tmp_path / "theirs/report.html", "mine").parent, *options)
    with pytest.raises(SystemExit, match=r"already holds recognizer\.safetensors"):
        run("train", "experiment=classifier", *TINY, f"data.root={train_faces}", f"output_dir={trained}")


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(tmp_path):
    target = write_lines(tmp_path / "last.ckpt", "old")
    script = f"""
import os, pathlib
from faceuq.io.atomic import atomic
with atomic(pathlib.Path({str(target)!r})) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert target.read_text() == "old\n"


def test_a_write_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="No space"), atomic(tmp_path / "verifier") as partial:  # noqa: PT012
        write_lines(partial / "part", "half")
        raise OSError(errno.ENOSPC, "No space")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("what", "size"), [("checkpoint", 100_000), ("cache", 10_000), ("verifier", 1_000_000), ("report", 12_000)]
)
def test_a_full_disk_gives_a_short_message_and_the_same_command_then_works(
    tmp_path, monkeypatch, train_faces, recognizer, scores, what, size
):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    folder = ["data=folders", f"data.root={train_faces}"]
    arguments, product = {
        "checkpoint": (["train", "experiment=classifier", *TINY, folder[1]], "recognizer.safetensors"),
        "cache": (["evaluate", *folder, *recognizer], "metrics.json"),
        "verifier": (
            ["train", "experiment=confidence", *folder, *recognizer, "confidence.steps=20", "confidence.cameras=0"],
            "verifier",
        ),
        "report": (["evaluate", "data=scores", f"data.path={scores}"], "metrics.json"),
    }[what]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with pytest.raises(SystemExit, match="Free some space"):
            run(*arguments, *QUIET, f"output_dir={tmp_path / 'out'}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (tmp_path / "out" / product).exists()
    assert not list(tmp_path.glob("**/.partial-*"))
    run(*arguments, *QUIET, f"output_dir={tmp_path / 'out'}")
    assert Verifier.load(tmp_path / "out") if what == "verifier" else (tmp_path / "out" / product).exists()


def kill_worker(image, seed):
    if get_worker_info():
        os.kill(os.getpid(), signal.SIGKILL)
    return image


def test_a_dead_worker_ends_the_run(tmp_path, faces, recognizer):
    transform = [f"+degradation._target_={__name__}.kill_worker", "+degradation._partial_=true"]
    options = [
        "data=folders",
        f"data.root={faces}",
        *recognizer,
        *transform,
        "data.num_workers=1",
        *QUIET,
        f"output_dir={tmp_path}",
    ]
    result = launch("evaluate", *options, env=os.environ | WITH_TESTS)
    assert result.returncode == 1
    assert "A loader process died" in result.stderr


def test_two_runs_share_a_cache(tmp_path, faces, recognizer):
    options, environment = (
        ["data=folders", f"data.root={faces}", *recognizer, *QUIET],
        os.environ | {"FACEUQ_CACHE": str(tmp_path / "cache")},
    )
    runs = [
        subprocess.Popen(
            command("evaluate", *options, "+writer.every_bytes=1", f"output_dir={tmp_path / name}"), env=environment
        )
        for name in "ab"
    ]
    assert [each.wait(240) for each in runs] == [0, 0]
    assert metrics_of(tmp_path / "a")["pauc"] == pytest.approx(metrics_of(tmp_path / "b")["pauc"], abs=1e-3)


def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path):
    np.savez(tmp_path / "e.npz", embeddings=np.ones((300_000, 2), np.float32), person=np.arange(300_000) // 3)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))

    result = launch(
        "evaluate",
        "data=embeddings",
        f"data.path={tmp_path / 'e.npz'}",
        "data.impostors=all",
        cwd=tmp_path,
        preexec_fn=cap,
    )
    assert "44,999,850,000 pairs, and the limit is 200,000,000" in result.stderr


def test_help_and_import_load_no_heavy_library():
    check = (
        "import sys, faceuq, faceuq.cli.tool, faceuq.cli.scripts; sys.exit(bool({'torch', 'numpy', 'wandb'} &"
        " set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
    assert all("output_dir" in launch(script, "--help").stdout for script in ("train", "evaluate"))


PRESETS = [
    path.stem for paper in ("huber", "pcnet") for path in Path(ROOT, "configs/experiment").glob(f"{paper}_*.yaml")
]


@pytest.mark.parametrize("preset", sorted(PRESETS))
def test_each_paper_preset_runs(tmp_path, recognizer, faces, preset):
    miniatures.ijb_nist(tmp_path, flat=True)
    data = [f"data.root={tmp_path}"] if preset.startswith("pcnet") else ["data=folders", f"data.root={faces}"]
    evaluate(tmp_path / "out", f"experiment={preset}", *data, *recognizer)
    assert "Beside the paper: " in (tmp_path / "out/report.html").read_text()


def test_published_values_stand_beside_the_users(tmp_path, recognizer):
    miniatures.ijb_insightface(tmp_path)
    published = ["+evaluation.published.values.trained.pooling.mean=[0.1,0.2,0.3,0.4,0.987]"]
    results = evaluate(tmp_path / "out", "experiment=pcnet_table2", f"data.root={tmp_path}", *recognizer, *published)
    assert (
        f"<td>0.987</td><td>{results['pooling']['mean']['0.01']:.3f}</td>" in (tmp_path / "out/report.html").read_text()
    )


def test_a_sweep_over_named_recognisers_runs_and_shows_its_options(tmp_path, faces, trained, capsys):
    export(load_recognizer("trained", trained), tmp_path / "onnx.onnx")
    shutil.copy(trained / "recognizer.safetensors", tmp_path)
    sweep = [
        "--multirun",
        "data=folders",
        f"data.root={faces}",
        "recognizer=trained,onnx",
        f"recognizer.weights={tmp_path}",
        *QUIET,
    ]
    run("evaluate", *sweep, "--cfg", "job")
    assert capsys.readouterr().out.count(f"weights: {tmp_path}") == 2
    with mock.patch("faceuq.report.plots.save_plot", return_value=b""):
        run("evaluate", *sweep, f"output_dir={tmp_path / 'out'}")
    assert [metrics_of(tmp_path / "out" / job)["run"]["label"] for job in "01"] == ["trained", "onnx"]
