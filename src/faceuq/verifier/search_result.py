"""The answer for one search."""

import math
from dataclasses import asdict, dataclass

from .search import SearchPolicy
from .wording import in_words


@dataclass(frozen=True)
class Candidate:
    """An enrolled person who may be the one that was searched for."""

    person: str
    probability: float  # at the search's prior
    likelihood_ratio: float
    score: float


@dataclass(frozen=True)
class SearchResult:
    """Every review has a `reason`. If that lies in the images, there are no candidates."""

    decision: str  # accept, review or reject
    person: str | None  # who was accepted
    candidates: tuple[Candidate, ...]  # the likeliest first
    p_nobody: float | None  # that the person is not enrolled
    prior: float  # that they are, before the search
    gallery: int  # its number of people
    max_fpir: float
    reason: str | None = None
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, object]:
        """As `faceuq search --json` prints it."""
        return asdict(self)


@dataclass(frozen=True)
class Duplicate:
    """Two names in a gallery that seem to be one person's."""

    person: str
    other: str
    likelihood_ratio: float


def why_unsupported(policy: SearchPolicy) -> str:
    """For a policy that never accepts."""
    limit = f"at most {100 * policy.max_fpir:g}% false positives"
    supported = f"up to {policy.largest:,} people" if policy.largest else "no gallery"
    return (
        f"this verifier's fit cannot support {limit} in a gallery of {policy.size:,}, but for {supported}: fit it again"
        " on more people, or raise the limit"
    )


def why_reviewed(policy: SearchPolicy, is_contested: bool) -> str:
    """For a search that has candidates."""
    if policy.accept is None:
        return why_unsupported(policy)
    if is_contested:
        return "more than one candidate is strong enough to accept, as when a person is enrolled twice"
    needed = in_words(math.exp(policy.accept))
    return f"the evidence is too weak to rule everyone out, or to accept in this gallery, which takes {needed}"
