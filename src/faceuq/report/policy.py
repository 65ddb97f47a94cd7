"""What a policy does, and what it cannot promise, in words."""

import math

from ..verifier.policy import Policy
from ..verifier.wording import in_words
from .page import Finding
from .wording import percent


def shortfalls(policy: Policy) -> list[Finding]:
    """A finding for each limit that the data could not support."""
    findings = []
    for rule, option, verb in ((policy.accept, "max_fmr", "accepts"), (policy.reject, "max_fnmr", "rejects")):
        if rule.threshold is None:
            text = (
                f"The data cannot support policy.{option}={rule.limit:g}, so this verifier never {verb}. "
                f"Its people support about {percent(rule.bound)} at best: raise the limit, or add people."
            )
            findings.append(Finding("bad", text))
    return findings


def describe_policy(policy: Policy) -> dict[str, str]:
    """The lines that `faceuq limits` prints, by their headings."""
    lines = {}
    for heading, rule, errors in (("Accepts", policy.accept, "accepts"), ("Rejects", policy.reject, "rejects")):
        when = "never" if rule.threshold is None else f"from {in_words(math.exp(rule.threshold))}"
        lines[heading] = f"{when}, for at most {percent(rule.limit)} false {errors}"
    lines["Confidence"] = f"{percent(policy.level)} in each limit"
    return lines
