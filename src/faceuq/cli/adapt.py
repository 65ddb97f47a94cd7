"""`faceuq adapt`."""

from argparse import Namespace

from ..io.formats import to_json
from ..io.printing import printable
from ..report.camera import describe_adaptation
from ..verifier.storage import publishing
from .photographs import load_verifier, print_lines


def run(options: Namespace) -> None:
    """Write a verifier for the camera that took a folder of photographs."""
    verifier = load_verifier(options)
    with publishing(options.output, options.overwrite, "--overwrite") as publish:
        adapted = verifier.adapt(options.photographs).model
        publish(adapted)
    camera = adapted.population["camera"]
    if options.json:
        print(to_json(camera), end="")
    else:
        print_lines(describe_adaptation(camera))
        print(printable(f"Wrote {options.output}"))
