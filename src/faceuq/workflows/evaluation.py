"""`evaluate.py`: the evaluation that a configuration describes, written to its folder."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from ..estimators import Dropout, SecondRecognizer
from ..evaluation.settings import Settings
from ..io.ownership import evaluation_files
from ..io.printing import printable
from ..pipeline.evaluating import run_evaluation
from ..pipeline.request import EvaluationRequest, named_estimators, refuse_without_images
from ..report.evaluation import FILES, JOB
from ..report.terminal import print_page
from ..verifier.verifier import Verifier
from .building import build, plain
from .run import Products, Run
from .runner import LightningRunner

_PRINTED_TABLES = ("search", "operating_points", "pooling", "comparisons", "pauc", "decision_risk")


def evaluate(config: DictConfig, output: Path) -> None:
    """Write the report and all that goes with it, and print the verdict."""
    with Run(config, output, JOB, Products(FILES, evaluation_files)) as run:
        evaluation = run_evaluation(_request(run), LightningRunner(run))
        if evaluation is None:
            return
        with run.publishing() as folder:
            evaluation.write_into(folder)
        print_page(evaluation.page, _PRINTED_TABLES)
        print(f"\nReport: {printable(str(output / 'report.html'))}")
        run.announce(evaluation)


def _entries(config: DictConfig, group: str) -> dict[str, Any]:
    """Those of a group of plug-ins that are not set to null."""
    entries = plain(config[group]) if config.get(group) else {}
    return {name: entry for name, entry in entries.items() if entry is not None}


def _request(run: Run) -> EvaluationRequest:
    config = run.config
    settings = Settings(**plain(config.evaluation))
    stored = run.data.stored
    verifier = Verifier.load(config.verifier, device="cpu") if config.verifier else None

    entries = _entries(config, "estimators")
    files = [name for name, entry in entries.items() if isinstance(entry, str)]
    options = [option for option in ("recognizer", "degradation", "magface") if config.get(option)]
    refuse_without_images(stored, [*options, *files])
    estimators = {}
    if stored.has_images:
        estimators = named_estimators({name: each if name in files else build(each) for name, each in entries.items()})
    if config.magface:
        estimators["magface"] = SecondRecognizer("magface", config.magface)

    return EvaluationRequest(
        data=run.data,
        recognizer=run.recognizer,
        verifier=verifier,
        estimators=estimators,
        confidences={name: build(entry) for name, entry in _entries(config, "confidences").items()},
        dropout=Dropout(**plain(config.dropout)),
        mirror=config.mirror,
        fast=config.fast,
        check_inputs=config.check_inputs,
        allow_seen_people=config.allow_seen_people,
        label=config.label,
        settings=settings,
    )
