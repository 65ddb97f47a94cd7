"""One verification, in words and as a one-page report. The same inputs give the same bytes."""

from ..pairs.judgement import Action
from ..verifier.model import Model
from ..verifier.verification import Verification
from .page import TEXT, Card, Finding, Gallery, Page, Section, Table
from .policy import shortfalls
from .wording import percent

_NEARLY_NEVER = 0.0001
_NEARLY_CERTAIN = 0.9999


def _probability(value: float) -> str:
    """Never rounded to certainty."""
    if value > _NEARLY_CERTAIN:
        return f"over {_NEARLY_CERTAIN:.2%}"
    if value < _NEARLY_NEVER:
        return f"under {_NEARLY_NEVER:.2%}"
    return f"{value:.2%}"


def _ratio(value: float) -> str:
    favoured = "the same person" if value >= 1 else "different people"
    in_two_digits = float(f"{max(value, 1 / value):.2g}")
    return f"{in_two_digits:,g} to 1 for {favoured}"


def describe(result: Verification) -> dict[str, str]:
    """The lines that `faceuq verify` prints, by their headings."""
    lines = {"Decision": result.decision}
    if result.reason:
        lines["Reason"] = result.reason
    if result.confidence is not None and result.p_same is not None and result.likelihood_ratio is not None:
        lines["Confidence"] = _probability(result.confidence)
        if result.decision == Action.REVIEW.label:
            lines["Confidence"] += " in the likelier answer"
        lines["Likelihood ratio"] = _ratio(result.likelihood_ratio)
        lines["P(same person)"] = f"{_probability(result.p_same)} at a prior of {percent(result.prior)}"
    if result.score is not None:
        lines["Score"] = f"{result.score:.3f} ± {result.score_uncertainty:.3f}"
    if result.set_score is not None:
        lines["Score of the sets"] = f"{result.set_score:.3f}"
    lines["Qualities"] = " and ".join("none" if quality is None else f"{quality:.3f}" for quality in result.qualities)
    if result.notes:
        lines["Passed over"] = "; ".join(result.notes)
    return lines


def _meaning(model: Model) -> str:
    population, policy = model.population, model.policy
    return (
        f"The likelihood ratio holds for faces like the {population['faces']:,} images of {population['people']:,}"
        " people that the verifier was fitted on. On such faces its policy accepts at most"
        f" {percent(policy.accept.limit)} of pairs of different people, and rejects at most"
        f" {percent(policy.reject.limit)} of pairs of one person, each with {policy.level:.0%} confidence. The result"
        " does not establish identity. It does not hold for relatives, for a face found by searching many, or for"
        " altered or generated images."
    )


def case_report(result: Verification, model: Model) -> Page:
    """The answer, what it means, the two faces, and the hash of everything that it rests on."""
    faces = dict(zip(("first image", "second image"), result.faces, strict=True))
    cards = [Card([face.crop], [name]) for name, face in faces.items() if face.crop is not None]
    hashes = {name: face.sha256 for name, face in faces.items()} | model.hashes
    table = Table.of("hashes", "", (("File", TEXT), ("SHA-256", TEXT)), list(hashes.items()))
    about = describe(result)
    findings = [Finding("headline", f"Decision: {about.pop('Decision')}"), *shortfalls(model.policy)]
    sections = [
        Section("What this means", _meaning(model), findings, galleries=[Gallery("The faces compared", cards)]),
        Section("To repeat it", tables=[table]),
    ]
    return Page("Face comparison", sections, about)
