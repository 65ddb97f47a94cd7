"""`faceuq limits`."""

from argparse import Namespace

from ..errors import FaceuqError
from ..io.printing import printable
from ..report.policy import describe_policy, shortfalls
from ..verifier.storage import load_model, publishing
from .photographs import print_lines


def run(options: Namespace) -> None:
    """Show a verifier's policy, or the one for other limits. With `--output`, write the verifier that has it."""
    model = load_model(options.verifier)
    changes = (options.max_fmr, options.max_fnmr, options.level)
    has_changes = any(change is not None for change in changes)
    if has_changes:
        model = model.with_limits(*changes)
    elif options.output:
        raise FaceuqError("Give the limits of the new verifier: --max-fmr, --max-fnmr or --level.")

    print_lines(describe_policy(model.policy))
    for finding in shortfalls(model.policy):
        print(finding.text)
    if options.output:
        with publishing(options.output, options.overwrite, "--overwrite") as publish:
            publish(model)
        print(printable(f"Wrote {options.output}"))
    elif has_changes:
        print("Nothing was written. To keep this policy, pass --output DIR.")
