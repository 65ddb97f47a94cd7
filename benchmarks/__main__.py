"""Runs the benchmarks, and prints a Markdown table. It needs Linux, 12 GB of memory and 8 GB of disk."""

import argparse
import tempfile
from pathlib import Path

import torch

from . import calls, checks, commands, ijbc, loading, machine, networks, scoring, training
from .harness import Inputs, Row

JOBS = {
    job.__name__: job
    for job in (
        *(machine.machine, scoring.sets, scoring.scattered, scoring.refit),
        *(networks.spread, networks.embedding, networks.probe, training.pcnet, training.loader),
        *(ijbc.ijbc, commands.startup, commands.images, commands.tables, calls.functions, calls.verifier),
        *(loading.index, loading.batches, loading.detection, checks.checks),
    )
}


def _line(row: Row) -> str:
    figures = (row.baseline_seconds, row.seconds, row.ratio, row.peak_gb)
    share = f"{row.least_seconds / row.seconds:.0%}" if row.least_seconds else ""
    cells = [row.job, *("" if value is None else f"{value:.3g}" for value in figures), share, row.remark]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(JOBS)} (default: all)")
    for name, text in {
        "data": "keep the generated data in this folder, for later runs",
        "faces": "aligned faces in a folder per person: with --models, the jobs pcnet and checks use these",
        "photographs": "photographs of faces, which the job detection needs, with --models",
        "models": "a folder that holds EdgeFace-XS and YuNet",
    }.items():
        parser.add_argument(f"--{name}", type=lambda path: Path(path).resolve(), metavar="DIR", help=text)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job named {unknown.pop()}")
    if (options.faces or options.photographs) and not options.models:
        parser.error("--faces and --photographs need --models")
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    print(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| Job | Baseline, s | faceuq, s | Ratio | Peak, GB | Of the limit | |\n|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(options.data or Path(scratch), options.faces, options.photographs, options.models)
        inputs.root.mkdir(parents=True, exist_ok=True)
        for name in options.jobs or JOBS:
            row = None
            for row in JOBS[name](inputs):
                print(_line(row), flush=True)
            if row is None:
                print(f"| {name} | | | | | | skipped |")


if __name__ == "__main__":
    main()
