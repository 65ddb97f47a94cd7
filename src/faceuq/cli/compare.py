"""`faceuq compare`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..io.printing import printable
from ..report.comparison import compare
from ..report.terminal import print_table

_PRINTED_TABLES = ("error_rates", "paper_pauc", "paper_decision_risk")


def write_comparison(evaluations: Sequence[Path], folder: Path, overwrite: bool, option: str) -> None:
    """Compare these folders, and print the main tables. `option` is how the user would ask to overwrite."""
    comparison = compare(evaluations)
    report = comparison.save(folder, overwrite, option=option)
    for name in _PRINTED_TABLES:
        if name in comparison.tables:
            print_table(comparison.tables[name])
    print(f"\nReport: {printable(str(report))}")


def run(options: Namespace) -> None:
    """Compare the evaluations that the command names."""
    write_comparison(options.evaluations, options.output, options.overwrite, "--overwrite")
