"""Each job beside its baseline, in one run: `python -m benchmarks`."""
