import copy
import os
import shutil
import signal
import subprocess

import pytest
import torch
from helpers import QUIET, TINY, WITH_TESTS, command, evaluate, launch, run
from pytorch_lightning import Callback
from safetensors.torch import load_file
from wandb.proto.wandb_internal_pb2 import RunRecord

from faceuq.estimators import Observation
from faceuq.estimators.teachers import Teachers
from faceuq.lightning_modules import FaceClassifier
from faceuq.networks.recognizer import Recognizer

PLATEAU = [
    "budget.schedule=plateau",
    "budget.optimizer=sgd",
    "budget.lr=1e-5",
    "model.optimization.patience=0",
    "budget.steps=-1",
    "budget.epochs=4",
]
PLATEAU += [
    "budget.validate_every_epochs=1",
    "budget.validate_every_steps=null",
    "budget.checkpoint_every=1",
    "budget.batch_size=64",
]
DDP = ["trainer=ddp", "trainer.devices=2", "trainer.accelerator=cpu"]


class Stop(Callback):
    """Ends the process at the step that $STOP_AT names, or raises there."""

    def on_train_batch_start(self, trainer, *_):
        if os.environ.get("STOP_AT") == str(trainer.global_step):
            raise KeyboardInterrupt
        if os.environ.get("KILL_AT") == f"{trainer.global_rank}:{trainer.global_step}":
            os.kill(os.getpid(), signal.SIGKILL)


class KeepEachRank(Callback):
    def on_train_end(self, trainer, module):
        kept = {
            "lr": trainer.optimizers[0].param_groups[0]["lr"],
            "weights": {name: tensor.detach() for name, tensor in module.named_parameters()},
        }
        torch.save(kept, f"{trainer.default_root_dir}/rank_{trainer.global_rank}.pt")


STOP = f"+callbacks.stop._target_={__name__}.Stop"


def weights(output):
    return load_file(output / "recognizer.safetensors")


def test_the_classifier_learns_and_its_checkpoint_holds_what_it_exported(tmp_path, trained, faces, recognizer):
    assert evaluate(tmp_path, "data=folders", f"data.root={faces}", *recognizer)["eer"] < 0.25
    module = FaceClassifier.load_from_checkpoint(
        trained / "runs/classifier/last.ckpt", map_location="cpu", weights_only=True
    )
    assert module.recognizer.fingerprint() == Recognizer.load(trained / "recognizer.safetensors").fingerprint()
    logged = next(trained.glob("runs/classifier/csv/*/metrics.csv")).read_text().splitlines()[0]
    assert {"val/eer", "train/loss", "train/faces_per_second"} <= set(logged.split(","))


@pytest.mark.parametrize("name", ["pcnet", "mnet", "qnet", "cr_fiqa", "sdd_fiqa"])
def test_each_quality_network_beats_random_rejection(tmp_path, train_faces, faces, recognizer, name):
    run(
        "train",
        f"experiment={name}",
        *TINY,
        "budget.steps=120",
        f"data.root={train_faces}",
        *recognizer,
        f"output_dir={tmp_path}",
    )
    results = evaluate(
        tmp_path,
        "data=folders",
        f"data.root={faces}",
        *recognizer,
        f"estimators.{name}={tmp_path / f'{name}.safetensors'}",
        "evaluation.fmr=0.1",
    )
    assert results["pauc"][name] < 0.95


def test_no_pair_is_scored_by_a_teacher_that_saw_the_person_and_stages_are_not_repeated(
    tmp_path, train_faces, monkeypatch
):
    saw, scored, batches = {}, [], []
    train, embed, observe = FaceClassifier.loss, Teachers.__call__, Observation.__init__

    def loss(self, batch):
        saw.setdefault(self, set()).update(batch.person.tolist())
        return train(self, batch)

    def observing(self, observer, images):
        batch, (seen,) = batches[-1], images.values()
        own = (batch.images[observer.crop][:, None] == seen).flatten(2).all(2).any(1)
        scored.append((observer.recognizer.fingerprint(), set(batch.person[own].tolist())))
        observe(self, observer, images)

    monkeypatch.setattr(FaceClassifier, "loss", loss)
    monkeypatch.setattr(Teachers, "__call__", lambda self, batch: batches.append(batch) or embed(self, batch))
    monkeypatch.setattr(Observation, "__init__", observing)
    options = ["experiment=pcnet", *TINY, "budget.steps=12", f"data.root={train_faces}", f"output_dir={tmp_path}"]
    run("train", *options)
    trained_on = {module.recognizer.fingerprint(): people for module, people in saw.items()}
    assert len(trained_on) == len({teacher for teacher, _ in scored}) == 2
    assert all(people and not people & trained_on[teacher] for teacher, people in scored)
    assert len(set.union(*(people for _, people in scored))) > 40

    saw.clear()
    (tmp_path / "pcnet.safetensors").unlink()
    run("train", *options)
    assert not saw
    assert (tmp_path / "pcnet.safetensors").exists()


@pytest.mark.parametrize(
    "recipe",
    [
        PLATEAU,
        [*PLATEAU, "trainer.accumulate_grad_batches=2"],
        ["budget.steps=20", "budget.checkpoint_every=1", "budget.validate_every_steps=5"],
    ],
    ids=["plateau", "accumulated", "cosine"],
)
def test_a_run_stopped_anywhere_ends_with_the_uninterrupted_weights(tmp_path, train_faces, monkeypatch, recipe):
    options = ["experiment=classifier", *TINY, *recipe, STOP, f"data.root={train_faces}"]
    run("train", *options, f"output_dir={tmp_path / 'whole'}")
    for step in (3, 8, 9, 10, 15):  # inside an epoch, at its end, and just after it
        monkeypatch.setenv("STOP_AT", str(step))
        with pytest.raises(SystemExit):
            run("train", *options, f"output_dir={tmp_path / 'stopped'}")
    monkeypatch.delenv("STOP_AT")
    with pytest.raises(SystemExit, match=r"other settings \(.*seed"):
        run("train", *options, "seed=1", f"output_dir={tmp_path / 'stopped'}")
    run("train", *options, f"output_dir={tmp_path / 'stopped'}")
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_two_processes_stay_equal_through_a_plateau_and_resume_after_one_is_killed(tmp_path, train_faces):
    options = [
        "experiment=classifier",
        *TINY,
        *PLATEAU,
        *DDP,
        STOP,
        f"+callbacks.keep._target_={__name__}.KeepEachRank",
        f"data.root={train_faces}",
        "wandb.mode=offline",
    ]
    whole = launch(
        "train", *options, "wandb.mode=disabled", f"output_dir={tmp_path / 'whole'}", env=os.environ | WITH_TESTS
    )
    assert whole.returncode == 0, whole.stderr
    first, second = (torch.load(tmp_path / f"whole/runs/classifier/rank_{rank}.pt") for rank in (0, 1))
    assert first["lr"] == second["lr"] < 2e-6
    torch.testing.assert_close(first["weights"], second["weights"], atol=0, rtol=0)

    assert launch(
        "train", *options, f"output_dir={tmp_path / 'killed'}", env=os.environ | WITH_TESTS | {"KILL_AT": "1:6"}
    ).returncode
    resumed = launch("train", *options, f"output_dir={tmp_path / 'killed'}", env=os.environ | WITH_TESTS)
    assert "Resuming" in resumed.stderr
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "whole"), atol=0, rtol=0)
    runs = sorted(tmp_path.glob("killed/wandb/offline-run-*/*.wandb"))
    assert (len(runs), len({file.name for file in runs})) == (2, 1)
    marked = RunRecord(resume=True).SerializeToString()
    assert [marked in file.read_bytes() for file in runs] == [False, True]


def test_the_two_halves_pipeline_under_torchrun(tmp_path, train_faces):
    python, *arguments = command(
        "train", "experiment=qnet", *TINY, *DDP, f"data.root={train_faces}", f"output_dir={tmp_path}"
    )
    result = subprocess.run(
        [
            python,
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            "--nproc-per-node=2",
            *arguments,
        ],
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "qnet.safetensors").exists()


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, train_faces):
    with pytest.raises(SystemExit, match=r"The loss is (nan|inf) at step"):
        run(
            "train",
            "experiment=classifier",
            *TINY,
            "budget.lr=1e30",
            f"data.root={train_faces}",
            f"output_dir={tmp_path}",
        )
    assert not (tmp_path / "recognizer.safetensors").exists()


def test_multirun_with_mixed_precision_on_generated_faces(tmp_path):
    options = [
        "experiment=classifier",
        "data=synthetic",
        "data.people=8",
        "data.size=32",
        *TINY[1:-4],
        *QUIET,
        "trainer.precision=bf16-mixed",
    ]
    run("train", "--multirun", *options, "model.loss=softmax,arcface", f"output_dir={tmp_path}")
    assert not torch.equal(*(weights(tmp_path / number)["head.linear.weight"] for number in "01"))


def test_unusable_training_images_are_listed(tmp_path, train_faces):
    root = shutil.copytree(train_faces, tmp_path / "faces")
    for file in root.glob("*/00.jpg"):
        file.write_bytes(b"")
    run("train", "experiment=classifier", *TINY, f"data.root={root}", f"output_dir={tmp_path}")
    assert "/00.jpg,unreadable" in (tmp_path / "runs/classifier/skipped_faces_0.csv").read_text()


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_fused_steps_equal_plain_ones_and_take_over_their_state(name):
    torch.manual_seed(0)
    fused = FaceClassifier(4, backbone="test_resnet", optimization={"optimizer": name, "lr": 0.01})
    plain = copy.deepcopy(fused)
    ours = fused.configure_optimizers()
    kind, options = (torch.optim.SGD, {"momentum": 0.9}) if name == "sgd" else (torch.optim.AdamW, {})
    theirs = kind(plain.parameters(), 0.01, weight_decay=1e-4, **options)
    for step in range(4):
        if step == 2:  # as when a run resumes from a checkpoint of a plain optimiser
            ours.load_state_dict(copy.deepcopy(theirs.state_dict()))
        for first, second in zip(fused.parameters(), plain.parameters(), strict=True):
            first.grad = torch.randn_like(first)
            second.grad = first.grad.clone()
        ours.step()
        theirs.step()
        torch.testing.assert_close(fused.state_dict(), plain.state_dict())
