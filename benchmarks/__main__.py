"""Runs the benchmarks, and prints a Markdown table. It needs Linux, 12 GB of memory and 8 GB of disk."""

import argparse
import tempfile
from pathlib import Path

import torch

from faceuq._compute.fast_paths import FastPath

from . import calls, checks, commands, ijbc, loading, machine, networks, scoring, search, training, tricks
from .harness import Inputs, Row

JOBS = {
    "machine": machine.machine,
    "sets": scoring.sets,
    "scattered": scoring.scattered,
    "refit": scoring.refit,
    "search": search.search,
    "spread": networks.spread,
    "embedding": networks.embedding,
    "probe": networks.probe,
    "pcnet": training.pcnet,
    "loader": training.loader,
    "ijbc": ijbc.ijbc,
    "startup": commands.startup,
    "images": commands.images,
    "tables": commands.tables,
    "functions": calls.functions,
    "verifier": calls.verifier,
    "index": loading.index,
    "batches": loading.batches,
    "detection": loading.detection,
    "checks": checks.checks,
    "tricks": tricks.tricks,
}

_FOLDERS = {
    "--data": "keep the generated data in this folder, for later runs",
    "--faces": "aligned faces in a folder per person: with --models, the jobs pcnet and checks use these",
    "--photographs": "photographs of faces: with --models, the jobs detection and tricks use these",
    "--models": "a folder that holds EdgeFace-XS and YuNet",
}
_HEADER = "| Job | Baseline, s | faceuq, s | Ratio | Peak, GB | Of the limit | |\n|---|--:|--:|--:|--:|--:|---|"


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def _line(row: Row) -> str:
    figures = [_figure(value) for value in (row.baseline_seconds, row.seconds, row.ratio, row.peak_gb)]
    of_the_limit = f"{row.least_seconds / row.seconds:.0%}" if row.least_seconds else ""
    cells = [row.job, *figures, of_the_limit, row.remark]
    return f"| {' | '.join(cells)} |"


def _fast_paths(labels: str) -> list[FastPath]:
    by_label = {path.label: path for path in FastPath}
    try:
        return [by_label[label] for label in labels.split(",")]
    except KeyError as unknown:
        raise argparse.ArgumentTypeError(f"there is no {unknown}. Choose from: {', '.join(by_label)}") from None


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(JOBS)} (default: all)")
    for name, text in _FOLDERS.items():
        parser.add_argument(name, type=lambda path: Path(path).resolve(), metavar="DIR", help=text)
    parser.add_argument(
        "--paths",
        type=_fast_paths,
        default=list(FastPath),
        metavar="NAME,NAME",
        help="the fast paths that the job tricks turns off, one at a time (default: all)",
    )
    parser.add_argument("--rounds", type=int, default=2, help="how often the job tricks runs each command (default: 2)")
    options = parser.parse_args()
    for name in options.jobs:
        if name not in JOBS:
            parser.error(f"there is no job named {name}")
    if (options.faces or options.photographs) and not options.models:
        parser.error("--faces and --photographs need --models")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def _print_job(name: str, inputs: Inputs) -> None:
    """Print each row as soon as it is measured. A job that lacks its inputs gives none."""
    is_skipped = True
    for row in JOBS[name](inputs):
        print(_line(row), flush=True)
        is_skipped = False
    if is_skipped:
        print(f"| {name} | | | | | | skipped |")


def main() -> None:
    """Run the jobs that the command line names, or all of them."""
    options = _options()
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    print(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print(_HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(
            root=options.data or Path(scratch),
            faces=options.faces,
            photographs=options.photographs,
            models=options.models,
            paths=options.paths,
            rounds=options.rounds,
        )
        inputs.root.mkdir(parents=True, exist_ok=True)
        for name in options.jobs or JOBS:
            _print_job(name, inputs)


if __name__ == "__main__":
    main()
