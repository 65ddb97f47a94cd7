"""How a verifier did on its own data, in folds of people that it was not fitted on."""

from torch import Tensor

from ..metrics import cllr, decision_risk, ece
from ..metrics.functional.operating_points import ScoreDistributions
from ..pairs.judgement import Action, Judgement
from ..report.page import Finding, Results, Section, Table, percent
from ..verifier.cross_fitting import Sample
from ..verifier.policy import Policy

_FMR = 1e-3


def _risk(scores: Tensor, mated: Tensor, judgement: Judgement) -> float | None:
    """With the non-mated pairs thinned to the prior, as the usual protocol would have them."""
    if not (classes := ScoreDistributions(scores, mated)).resolves(_FMR):
        return None
    threshold = classes.at_fmr(_FMR).threshold
    share = len(classes.mated) * (1 / judgement.prior - 1) / len(classes.non_mated)
    kept = mated | ((~mated).cumsum(0).double() * share % 1 < share)
    return decision_risk(
        scores[kept], mated[kept], judgement.log_odds_right(scores >= threshold)[kept], threshold=threshold
    ).relative_pauc()


def summarise(sample: Sample, ratios: Tensor, policy: Policy, prior: float, notes: list[str]) -> Results:
    llr, mated, scores = (column[sample.original] for column in (ratios, sample.mated, sample.evidence.similarities[0]))
    action = policy.decide(llr)
    figures = {
        "cllr": cllr(llr, mated),
        "ece": ece(llr, mated),
        "decision_risk": _risk(scores, mated, Judgement(llr, action, prior, "")),
    }
    rows = []
    for name, chosen, rule in (("mated", mated, policy.reject), ("non-mated", ~mated, policy.accept)):
        shares = [float((action[chosen] == outcome).float().mean()) for outcome in reversed(Action)]
        figures[f"review_{name.replace('-', '_')}"] = shares[1]
        rows.append([name, int(chosen.sum()), *shares, None if rule.threshold is None else rule.bound, rule.limit])
    header = ("Pairs", "Count", "Accepted", "Reviewed", "Rejected", "Error bound", "Limit")
    review = f"The policy sends {percent(rows[0][3])} of mated and {percent(rows[1][3])} of non-mated pairs to review."  # type: ignore[arg-type]
    risk = "" if figures["decision_risk"] is None else f", decision risk {figures['decision_risk']:.3f}"
    findings = [
        Finding("headline", review),
        Finding(
            "neutral",
            f"On held-out people: Cllr {figures['cllr']:.3f}, ECE {figures['ece']:.3f}{risk}. Each bound holds with"
            f" {policy.level:.0%} confidence.",
        ),
        *(Finding("bad", text) for text in policy.shortfalls()),
    ]
    table = Table("policy", "Outcomes on held-out people", header, ("", ",d", "%", "%", "%", "%", "%"), rows)
    return Results("Verifier", {}, notes, [Section("Held-out people", "", findings, {"held_out": figures}, [table])])
