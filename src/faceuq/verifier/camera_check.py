"""Whether a verifier's limit on false accepts holds at a camera, from photographs with no labels."""

from dataclasses import asdict, dataclass

from ..metrics.functional.intervals import Interval, SharedPeople, interval_around
from .model import FaceModel
from .strangers import Tail
from .survey import Survey

TOLERANCE = 1.5  # times the limit, since an estimate without labels is only about this exact
_LEVEL = 0.95


@dataclass(frozen=True)
class CameraCheck:
    """What to expect among strangers who are both photographed by this camera."""

    holds: bool
    false_accept: float  # the share of their pairs
    false_accept_interval: Interval  # for having seen so few people
    limit: float
    photographs: int  # that were used
    people: int  # that they seem to show
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, object]:
        """As `faceuq check --json` prints it."""
        return asdict(self)


def check_camera(model: FaceModel, survey: Survey) -> CameraCheck:
    """Estimate the verifier's false accepts among the surveyed people."""
    rule = model.policy.accept
    rate, interval = 0.0, Interval(0.0, 0.0)  # of a verifier that never accepts
    if rule.threshold is not None:
        strangers = survey.strangers
        llr = survey.ratios(model, strangers)
        rate = Tail(llr).share_reaching(rule.threshold)
        shared = SharedPeople(survey.person[strangers])
        interval = interval_around(rate, shared.effective_pairs(llr >= rule.threshold), shared.effective_people, _LEVEL)
    return CameraCheck(
        holds=rate <= TOLERANCE * rule.limit,
        false_accept=rate,
        false_accept_interval=interval,
        limit=rule.limit,
        photographs=len(survey.person),
        people=survey.people,
        notes=tuple(survey.notes),
    )
