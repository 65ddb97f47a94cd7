"""What a policy cannot promise, in words."""

from ..verifier.policy import Policy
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
