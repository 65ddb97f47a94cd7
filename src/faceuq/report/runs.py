"""The evaluations of a comparison, each at its place in a grid of recognisers and data sets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import yaml

from ..errors import FaceuqError, StrPath, existing_folder
from ..io.formats import load_document
from ..io.outputs import complete_interrupted
from .base import Report
from .curves import read_charts
from .page import Chart

Figures = Mapping[str, Any]

# The options whose files tell apart two recognisers, or two data sets, of one name. The first that differs counts.
_RECOGNIZER_FILES = ("recognizer.weights", "verifier")
_DATA_FILES = ("data.root", "data.path", "data.pairs")


class Evaluated(NamedTuple):
    """One evaluation. `options` are those of its command, if its folder has their record."""

    metrics: Figures
    charts: list[Chart]
    folder: Path | None
    options: Mapping[str, Any]


class Place(NamedTuple):
    """The names of a run's recogniser and data set."""

    recognizer: str
    data: str


def open_evaluation(evaluation: Report | StrPath) -> Evaluated:
    """A result of `faceuq.evaluate`, or a folder that holds one."""
    if isinstance(evaluation, Report) and "run" in evaluation.metrics:
        return Evaluated(evaluation.metrics, evaluation.page.charts, None, {})
    if not isinstance(evaluation, str | PathLike):
        raise FaceuqError(f"Evaluations or their folders can be compared, but not a {type(evaluation).__name__}.")
    folder = existing_folder(evaluation, "evaluation folder")
    complete_interrupted(folder)
    metrics = load_document(folder / "metrics.json", "results")
    options: dict[str, Any] = {}
    with suppress(OSError, yaml.YAMLError):
        options = yaml.safe_load((folder / "runs/evaluate/config.yaml").read_bytes()) or {}
    return Evaluated(metrics, read_charts(folder / "curves.parquet"), folder, options)


def _short_names(paths: Sequence[str]) -> list[str]:
    """Of each path, the last part that tells it from the others, or else all of it."""
    parts = [PurePath(path).parts[::-1] for path in paths]
    for at_one_depth in zip(*parts, strict=False):
        if len(set(at_one_depth)) == len(set(paths)):
            return list(at_one_depth)
    return list(paths)


def _told_apart(runs: Sequence[Evaluated], key: str, options: Sequence[str]) -> list[str]:
    """Each run's name under this key. Where runs of one name differ in their file, that file's name is added."""
    names = [run.metrics["run"][key] for run in runs]
    namesakes = defaultdict(list)
    for at, name in enumerate(names):
        namesakes[name].append(at)
    for name, positions in namesakes.items():
        for option in options:
            paths = [runs[at].options.get(option) for at in positions]
            if all(isinstance(path, str) for path in paths) and len(set(paths)) > 1:
                for at, short in zip(positions, _short_names(list(map(str, paths))), strict=True):
                    names[at] = f"{name}, {short}"
                break
    return names


def _with_suffixes(places: Sequence[Place], suffixes: Sequence[str]) -> list[Place]:
    """Runs that share a place are taken for different recognisers."""
    longer = []
    for place, suffix in zip(places, suffixes, strict=True):
        longer.append(Place(place.recognizer + suffix, place.data) if places.count(place) > 1 else place)
    return longer


def in_grid(runs: Sequence[Evaluated]) -> dict[Place, Evaluated]:
    """Each run at a place of its own, by as much of its files, its folder and its position as it takes."""
    recognizers = _told_apart(runs, "label", _RECOGNIZER_FILES)
    places = list(map(Place, recognizers, _told_apart(runs, "data", _DATA_FILES)))
    places = _with_suffixes(places, [f", {run.folder.name}" if run.folder else "" for run in runs])
    places = _with_suffixes(places, [f" ({at + 1})" for at in range(len(runs))])
    return dict(zip(places, runs, strict=True))


def recognizers_of(places: Mapping[Place, Any]) -> list[str]:
    """In the order in which they first appear."""
    return list(dict.fromkeys(place.recognizer for place in places))


def data_sets_of(places: Mapping[Place, Any]) -> list[str]:
    """In the order in which they first appear."""
    return list(dict.fromkeys(place.data for place in places))
