"""How a verifier did on its own data, in folds of people that it was not fitted on."""

from dataclasses import dataclass

from torch import Tensor

from ..metrics.calibration import ECE, Cllr
from ..metrics.functional.operating_points import ScoreDistributions
from ..metrics.rejection import DecisionRisk
from ..pairs.judgement import Action, log_odds_right
from ..verifier.fitting import HeldOutPairs
from ..verifier.policy import Policy
from .calibration import Outcomes

_FMR = 1e-3


@dataclass(frozen=True)
class HeldOut:
    """The figures that a fit reports, and that its verifier keeps."""

    cllr: float
    ece: float
    decision_risk: float | None  # None with too few non-mated pairs
    mated: Outcomes
    non_mated: Outcomes

    def figures(self) -> dict[str, float | None]:
        """As `verifier.json` stores them."""
        return {
            "cllr": self.cllr,
            "ece": self.ece,
            "decision_risk": self.decision_risk,
            "review_mated": self.mated.review,
            "review_non_mated": self.non_mated.review,
        }


def _evenly_chosen(among: Tensor, share: float) -> Tensor:
    """This share of the marked rows, evenly spaced. All of them, for a share of one or more."""
    place = among.cumsum(0).double()
    return among & (place * share % 1 < share)


def _risk(pairs: HeldOutPairs, prior: float) -> float | None:
    """With the non-mated pairs thinned to the prior, as the usual protocol would have them."""
    classes = ScoreDistributions(pairs.scores, pairs.mated)
    if not classes.resolves(_FMR):
        return None
    threshold = classes.at_fmr(_FMR).threshold
    wanted = classes.mated_count * (1 / prior - 1)
    kept = pairs.mated | _evenly_chosen(~pairs.mated, wanted / classes.non_mated_count)
    confidence = log_odds_right(pairs.llr, pairs.scores >= threshold, prior)
    curve = DecisionRisk(threshold=threshold).result_for(pairs.scores[kept], pairs.mated[kept], confidence[kept])
    return curve.relative_pauc()


def _outcomes(actions: Tensor) -> Outcomes:
    def share(action: Action) -> float:
        return float((actions == action).float().mean())

    return Outcomes(len(actions), share(Action.ACCEPT), share(Action.REVIEW), share(Action.REJECT))


def analyse_held_out(pairs: HeldOutPairs, policy: Policy, prior: float) -> HeldOut:
    """The calibration of the out-of-sample ratios, and what the policy does with them."""
    action = policy.decide(pairs.llr)
    return HeldOut(
        cllr=Cllr().result_for(pairs.llr, pairs.mated),
        ece=ECE().result_for(pairs.llr, pairs.mated).ece,
        decision_risk=_risk(pairs, prior),
        mated=_outcomes(action[pairs.mated]),
        non_mated=_outcomes(action[~pairs.mated]),
    )
