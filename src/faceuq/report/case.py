"""One verification, in words and as a one-page report. The same inputs give the same bytes."""

from ..verifier.parts import Parts
from ..verifier.verifier import Verification
from .page import Card, Finding, Gallery, Results, Section, Table, percent


def _probability(value: float) -> str:
    """Never rounded to certainty."""
    return "over 99.99%" if value > 0.9999 else "under 0.01%" if value < 0.0001 else f"{value:.2%}"


def _ratio(value: float) -> str:
    larger = float(f"{max(value, 1 / value):.2g}")
    return f"{larger:,g} to 1 for {'the same person' if value >= 1 else 'different people'}"


def describe(result: Verification) -> dict[str, str]:
    lines = {"Decision": result.decision}
    if result.reason:
        lines["Reason"] = result.reason
    if result.confidence is not None and result.p_same is not None and result.likelihood_ratio is not None:
        lines["Confidence"] = _probability(result.confidence) + " in the likelier answer" * (
            result.decision == "review"
        )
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


def case_report(result: Verification, parts: Parts) -> Results:
    sides = dict(zip(("first image", "second image"), result.faces, strict=True))
    cards = [Card([face.crop], [name]) for name, face in sides.items() if face.crop is not None]
    hashes = [[name, face.sha256] for name, face in sides.items()] + [
        [name, digest] for name, digest in parts.hashes.items()
    ]
    population, policy = parts.settings.population, parts.policy
    meaning = (
        f"The likelihood ratio holds for faces like the {population['faces']:,} images of {population['people']:,}"
        " people that the verifier was fitted on. On such faces its policy accepts at most"
        f" {percent(policy.accept.limit)} of pairs of different people, and rejects at most"
        f" {percent(policy.reject.limit)} of pairs of one person, each with {policy.level:.0%} confidence. The result"
        " does not establish identity. It does not hold for relatives, for a face found by searching many, or for"
        " altered or generated images."
    )
    sections = [
        Section("What this means", meaning, galleries=[Gallery("The faces compared", cards)]),
        Section("To repeat it", tables=[Table("hashes", "", ("File", "SHA-256"), ("", ""), hashes)]),
    ]
    sections[0].findings = [
        Finding("headline", f"Decision: {result.decision}"),
        *(Finding("bad", text) for text in policy.shortfalls()),
    ]
    return Results(
        "Face comparison", {name: text for name, text in describe(result).items() if name != "Decision"}, [], sections
    )
