"""The section on the groups that the data names."""

from collections.abc import Mapping

from ... import limits
from ...evaluation.groups import ErrorRate, GroupRates
from ...evaluation.results import Results
from ...metrics.functional.reject import LIMIT
from ..page import PERCENT, TEXT, Finding, Section, Table
from ..wording import label

_COLUMNS = (
    ("Mated", ",d"),
    ("FNMR", PERCENT),
    ("FNMR, 95% interval", PERCENT),
    ("Non-mated", ",d"),
    ("FMR", PERCENT),
    ("FMR, 95% interval", PERCENT),
    ("Rejected", PERCENT),
    ("Review", PERCENT),
)


def _gap(attribute: str, kind: str, rates: Mapping[str, ErrorRate]) -> list[Finding]:
    """A finding if the intervals of two groups do not overlap."""
    intervals = {name: rate.interval for name, rate in rates.items() if rate.interval}
    if not intervals:
        return []
    best = min(intervals, key=lambda name: intervals[name].high)
    worst = max(intervals, key=lambda name: intervals[name].low)
    if intervals[worst].low <= intervals[best].high:
        return []
    figures = f"{rates[worst].rate:.2%} for {worst}, and {rates[best].rate:.2%} for {best}"
    return [Finding("bad", f"{kind} differs by {attribute}: {figures}.")]


def _findings(attribute: str, groups: Mapping[str, GroupRates]) -> list[Finding]:
    real = {name: rates for name, rates in groups.items() if rates.is_real}
    fnmr = {name: rates.fnmr for name, rates in real.items()}
    fmr = {name: rates.fmr for name, rates in real.items()}
    return _gap(attribute, "FNMR", fnmr) + _gap(attribute, "FMR", fmr)


def _row(name: str, rates: GroupRates) -> list[object]:
    row: list[object] = [name]
    for errors in (rates.fnmr, rates.fmr):
        row += [errors.pairs, errors.rate, errors.interval]
    return [*row, rates.rejected, rates.review]


def groups(results: Results) -> Section | None:
    """A table for each attribute, and a finding for each clear gap."""
    if results.groups is None:
        return None
    text = f"At the common threshold for FMR {results.fmr:g}. Pairs across two groups, or with none, stand apart. "
    if results.groups.rejected_by:
        estimator = label(results.groups.rejected_by)
        text += f"'Rejected' is the group's share that falls in the worst {LIMIT:.0%} of all pairs by {estimator}. "
    findings, tables = [], []
    for number, (attribute, breakdown) in enumerate(results.groups.attributes.items()):
        if breakdown.rates is None:
            text += (
                f"{attribute} has {breakdown.groups:,} values, more than the limit of {limits.GROUPS}, and is left"
                " out. "
            )
            continue
        rows = [_row(name, rates) for name, rates in breakdown.rates.items()]
        tables.append(Table.of(f"groups_{number}", f"By {attribute}", [(attribute, TEXT), *_COLUMNS], rows))
        findings += _findings(attribute, breakdown.rates)
    return Section("Groups", text, findings, tables, private=True)
