"""Runs the benchmarks, and prints a Markdown table. It needs Linux, 12 GB of memory and 8 GB of disk."""

import argparse
import tempfile
from pathlib import Path

import torch

from . import commands, loading, networks, scoring, training

JOBS = {
    job.__name__: job
    for job in (
        *(scoring.machine, scoring.sets, scoring.scattered, scoring.refit),
        *(networks.spread, networks.embedding, networks.probe),
        *(loading.index, loading.batches, training.pcnet, training.loader),
        *(commands.ijbc, commands.everyday),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(JOBS)} (default: all)")
    parser.add_argument("--data", type=Path, help="keep the generated data in this folder, for later runs")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job named {unknown.pop()}")
    print(
        f"{torch.cuda.get_device_name() if torch.cuda.is_available() else 'CPU'}, {torch.get_num_threads()} threads,"
        f" torch {torch.__version__}\n"
    )
    print("| Job | Baseline, s | faceuq, s | Ratio | Peak, GB | |\n|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.data or Path(scratch)).resolve()
        root.mkdir(parents=True, exist_ok=True)
        for row in (row for name in options.jobs or JOBS for row in JOBS[name](root)):
            figures = (
                "" if value is None else f"{value:.3g}"
                for value in (row.baseline_seconds, row.seconds, row.ratio, row.peak_gb)
            )
            print(f"| {row.job} | {' | '.join(figures)} | {row.remark} |", flush=True)


if __name__ == "__main__":
    main()
