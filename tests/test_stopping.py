"""A run that is stopped ends as a failure, and resumes."""

import os
import shutil
import signal
import subprocess

import pytest
from helpers import QUIET, TINY, WITH_TESTS, command, run, train_small_recognizer
from pytorch_lightning import Callback
from test_outputs import as_first_released, contents
from test_train import STOP, weights


class Terminate(Callback):
    def on_train_batch_start(self, *_):
        os.kill(os.getpid(), signal.SIGTERM)

    on_predict_batch_start = on_train_batch_start


def terminate(image, seed):
    os.kill(os.getpid(), signal.SIGTERM)
    return image


def test_sigterm_ends_training_and_embedding_as_a_failure(tmp_path, faces, recognizer):
    training = ["experiment=classifier", *TINY, f"+callbacks.end._target_={__name__}.Terminate"]
    embedding = [
        "data=folders",
        *recognizer,
        *QUIET,
        f"+degradation._target_={__name__}.terminate",
        "+degradation._partial_=true",
    ]
    processes = [
        subprocess.Popen(
            command(script, *options, f"data.root={faces}", f"output_dir={tmp_path}"), env=os.environ | WITH_TESTS
        )
        for script, options in (("train", training), ("evaluate", embedding))
    ]
    assert [process.wait(240) for process in processes] == [143, 143]
    assert not contents(tmp_path)


def test_a_stopped_overwrite_resumes_and_other_data_does_not(tmp_path, train_faces, monkeypatch, capfd):
    root = shutil.copytree(train_faces, tmp_path / "faces")
    options = ["experiment=classifier", *TINY, "budget.checkpoint_every=1", STOP, f"data.root={root}", "seed=1"]
    run("train", *options, f"output_dir={tmp_path / 'whole'}")
    train = ["train", *options, f"output_dir={tmp_path / 'out'}"]

    def stopped(*more):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
            patch.setenv("STOP_AT", "4")
            run(*train, *more)

    run(*train, "seed=2")
    for again in (["overwrite=true"], []):
        before = contents(tmp_path / "out")
        stopped("overwrite=true")
        assert contents(tmp_path / "out") == before
        capfd.readouterr()
        run(*train, *again)
        assert "Resuming" in capfd.readouterr().err
        assert all(
            tensor.equal(weights(tmp_path / "whole")[name]) for name, tensor in weights(tmp_path / "out").items()
        )
    with pytest.raises(SystemExit, match="already holds"):
        run(*train)

    stopped("overwrite=true")
    shutil.rmtree(root / "generated_train_0099")
    with pytest.raises(SystemExit, match="the data or the recogniser has changed"):
        run(*train)
    run(*train, "overwrite=true")
    assert "Resuming" not in capfd.readouterr().err


def test_a_run_that_version_0_1_0_left_unfinished_resumes(tmp_path, trained, train_faces, capfd):
    out = shutil.copytree(trained, tmp_path / "out")
    as_first_released(out)
    (out / "recognizer.safetensors").unlink()
    train_small_recognizer(train_faces, out)
    assert "Resuming" in capfd.readouterr().err
