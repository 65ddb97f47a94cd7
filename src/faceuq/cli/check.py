"""`faceuq check`."""

from argparse import Namespace

from ..io.formats import to_json
from ..report.camera import describe_check
from .photographs import load_verifier, print_lines


def run(options: Namespace) -> None:
    """Say whether the limit on false accepts holds for a folder of one camera's photographs."""
    result = load_verifier(options).check(options.photographs)
    if options.json:
        print(to_json(result.to_dict()), end="")
    else:
        print_lines(describe_check(result))
