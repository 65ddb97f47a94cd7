"""One verification, in words and as a one-page report. The same inputs give the same bytes."""

from ..pairs.judgement import Action
from ..records import present
from ..verifier.model import Model
from ..verifier.search_result import SearchResult
from ..verifier.spread import LEVEL
from ..verifier.verification import Verification
from ..verifier.wording import in_words, odds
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


def _is_at_a_bound(ratio: float, bounds: tuple[float, float]) -> bool:
    lowest, highest = bounds
    return not lowest < ratio < highest


def _ratio(ratio: float, bounds: tuple[float, float]) -> str:
    return f"at least {in_words(ratio)}" if _is_at_a_bound(ratio, bounds) else in_words(ratio)


def _interval(low: float, high: float, bounds: tuple[float, float]) -> str:
    """An end at a bound is open, since the evidence may be stronger than the verifier's data can show."""
    if low < 1 <= high:
        return f"between {_ratio(low, bounds)} and {_ratio(high, bounds)}"
    weaker, stronger = (low, high) if low >= 1 else (high, low)
    if _is_at_a_bound(stronger, bounds):
        return f"at least {in_words(weaker)}"
    return f"between {odds(weaker)} and {in_words(stronger)}"


def _ratio_lines(result: Verification) -> dict[str, str]:
    bounds = result.likelihood_ratio_bounds
    ratio = _ratio(present(result.likelihood_ratio), bounds)
    if result.likelihood_ratio_interval is None:
        return {"Likelihood ratio": ratio}
    interval = _interval(*result.likelihood_ratio_interval, bounds)
    return {"Likelihood ratio": f"{interval} ({percent(LEVEL)} interval)", "Best estimate": ratio}


def describe(result: Verification) -> dict[str, str]:
    """The lines that `faceuq verify` prints, by their headings."""
    lines = {"Decision": result.decision}
    if result.reason:
        lines["Reason"] = result.reason
    if result.confidence is not None and result.p_same is not None:
        lines |= _ratio_lines(result)
        lines["Confidence"] = _probability(result.confidence)
        if result.decision == Action.REVIEW.label:
            lines["Confidence"] += " in the likelier answer"
        lines["P(same person)"] = f"{_probability(result.p_same)} at a prior of {percent(result.prior)}"
    if result.score is not None:
        lines["Score"] = f"{result.score:.3f}"
    if result.set_score not in (None, result.score):
        lines["Score of the sets"] = f"{result.set_score:.3f}"
    lines["Qualities"] = " and ".join("none" if quality is None else f"{quality:.3f}" for quality in result.qualities)
    if result.notes:
        lines["Passed over"] = "; ".join(result.notes)
    return lines


def describe_search(result: SearchResult) -> dict[str, str]:
    """The lines that `faceuq search` prints, by their headings."""
    lines = {"Decision": result.decision}
    if result.person is not None:
        lines["Person"] = result.person
    if result.reason:
        lines["Reason"] = result.reason
    for rank, candidate in enumerate(result.candidates, start=1):
        lines[f"Candidate {rank}"] = f"{_probability(candidate.probability):>12}  {candidate.person}"
    if result.p_nobody is not None:
        lines["Nobody here"] = f"{_probability(result.p_nobody):>12}"
        lines["Prior"] = f"{percent(result.prior)} that the person is among the {result.gallery:,} enrolled"
    if result.notes:
        lines["Passed over"] = "; ".join(result.notes)
    return lines


def _meaning(model: Model) -> str:
    population, policy = model.population, model.policy
    adapted = ""
    if "camera" in population:
        photographs = population["camera"]["photographs"]
        adapted = f" It was adapted to one camera, by {photographs:,} photographs, and is for two faces from there."
    return (
        f"The likelihood ratio holds for faces like the {population['faces']:,} images of {population['people']:,}"
        " people that the verifier was fitted on. On such faces its policy accepts at most"
        f" {percent(policy.accept.limit)} of pairs of different people, and rejects at most"
        f" {percent(policy.reject.limit)} of pairs of one person, each with {policy.level:.0%} confidence.{adapted}"
        " The result does not establish identity. It does not hold for relatives, for a face found by searching many,"
        " or for altered or generated images."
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
