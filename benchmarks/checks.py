"""What the checks on the input add to an evaluation."""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from io import StringIO
from typing import Any
from unittest import mock

from faceuq.io.hub import YUNET

from .harness import Inputs, Row, apart, timed


def _evaluate(arguments: list[str]) -> tuple[float, float]:
    """The seconds of an evaluation after its imports, and those of its checks. They are too few to see in two runs."""
    import faceuq.workflows.run  # noqa: F401  (and with it Lightning, before the clock starts)
    from faceuq.cli import scripts
    from faceuq.pipeline.checking import Checker

    spent = []

    def clocked(check: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any) -> Any:
            seconds, result = timed(lambda: check(*given))
            spent.append(seconds)
            return result

        return call

    checks = {name: clocked(getattr(Checker, name)) for name in ("before_measuring", "before_analysing")}
    sys.argv[1:] = arguments
    with mock.patch.multiple(Checker, **checks), redirect_stdout(StringIO()):  # type: ignore[call-overload]
        return timed(scripts.evaluate)[0], sum(spent)


def checks(inputs: Inputs) -> Iterator[Row]:
    """The baseline is the same run less the time of its checks."""
    if not (inputs.faces and inputs.models):
        return
    arguments = [
        "data=folders",
        f"data.root={inputs.faces}",
        "recognizer=edgeface_xs",
        f"recognizer.weights={inputs.models}",
        f"detector={inputs.models / YUNET.name}",
        "cache=false",
        "overwrite=true",
        f"output_dir={inputs.root / 'out/checks'}",
    ]
    (seconds, checking), peak = apart(_evaluate, arguments)
    remark = f"the checks take {checking:.2f} s, and add {checking / (seconds - checking):.1%}"
    yield Row("evaluate.py on the given faces, with its checks", seconds - checking, seconds, peak, remark)
