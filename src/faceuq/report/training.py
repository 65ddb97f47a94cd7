"""What training and fitting report."""

from collections.abc import Sequence

from ..evaluation.calibration import Outcomes
from ..evaluation.held_out import HeldOut
from ..evaluation.validation import Validation
from ..metrics.functional.reject import REFIT_GRID
from ..verifier.policy import Policy, Rule
from .base import Report
from .page import PERCENT, TEXT, Chart, Finding, Page, Section, Series, Table
from .policy import shortfalls
from .wording import percent

_SHARES = ("Accepted", "Reviewed", "Rejected", "Error bound", "Limit")
_OUTCOME_COLUMNS = (("Pairs", TEXT), ("Count", ",d"), *((heading, PERCENT) for heading in _SHARES))


def validation_chart(validation: Validation) -> Chart:
    """The reject curve of a network that is being trained."""
    line = Series("quality", REFIT_GRID, validation.curve.at(REFIT_GRID))
    return Chart("validation", "Reject curve on validation people", "Mated pairs rejected", "FNMR", [line])


def _row(name: str, outcomes: Outcomes, rule: Rule) -> list[object]:
    bound = None if rule.threshold is None else rule.bound
    return [name, outcomes.pairs, outcomes.accept, outcomes.review, outcomes.reject, bound, rule.limit]


def fit_report(held_out: HeldOut, policy: Policy, notes: Sequence[str]) -> Report:
    """How a new verifier did on the people that each part of its fit did not see."""
    mated, non_mated = held_out.mated, held_out.non_mated
    review = (
        f"The policy sends {percent(mated.review)} of mated and {percent(non_mated.review)} of non-mated pairs to"
        " review."
    )
    figures = f"Cllr {held_out.cllr:.3f}, ECE {held_out.ece:.3f}"
    if held_out.decision_risk is not None:
        figures += f", decision risk {held_out.decision_risk:.3f}"
    findings = [
        Finding("headline", review),
        Finding("neutral", f"On held-out people: {figures}. Each bound holds with {policy.level:.0%} confidence."),
        *shortfalls(policy),
    ]
    rows = [_row("mated", mated, policy.reject), _row("non-mated", non_mated, policy.accept)]
    table = Table.of("policy", "Outcomes on held-out people", _OUTCOME_COLUMNS, rows)
    page = Page("Verifier", [Section("Held-out people", findings=findings, tables=[table])], notes=notes)
    return Report(page, {"held_out": held_out.figures()})
