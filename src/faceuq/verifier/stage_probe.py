"""What the recogniser's own intermediate features say about a face, at almost no extra cost."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._compute.kernels import inner_products
from .._compute.perceptron import perceptron
from ..estimators import Estimator, Observation
from ..io.hashing import tensors_fingerprint
from ..networks.losses import loser_takes_all
from ..networks.stored import StoredNetwork
from ..pairs.scoring import score_pairs
from ..records import Array
from .conditions import ConditionReader, dimensions_for
from .optimising import optimise
from .views import Views
from .whitening import whitening, widest_axes

# The columns of a descriptor. The rest are the whitened embedding, the appearance, and what is read of the condition.
_QUALITY = 0
_NOVELTY = 1
_REST = slice(2, None)

# The two small networks. They read thousands of features of few faces, hence the heavy dropout and weight decay.
_QUALITY_HIDDEN = 128
_QUALITY_DROPOUT = 0.75
_INITIAL_QUALITY = 0.5  # near the mean mated score, so that the first steps are calm
_QUALITY_DEGRADED_SHARE = 0.4  # of the faces that the quality is learnt from, which must include poor ones
_GATE_HIDDEN = 64
_GATE_DROPOUT = 0.3
_GATE_GIVEN_SHARE = 0.4  # of its faces: non-faces are made from clean images, so being clean must not mark one
_BATCH = 256  # pairs for the quality, images for the gate
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1

# The principal components of the stages.
_MOST_COMPONENTS = 512
_FACES_PER_COMPONENT = 8  # with fewer, the last components would describe only the faces that they came from
_COMPONENT_SAMPLE = 8000  # about so many faces are enough to find them
_SCALE_FLOOR = 1e-3  # of the median feature's spread, so that a nearly constant feature is not blown up
_POWER_FLOOR = 1e-2  # of the mean component's variance, so that a faint component cannot make a face novel
_TREND_TERMS = 3  # each component is taken to follow the quality as a quadratic

# The whitenings, which are fitted on the differences within mated pairs.
_WHITENING_PAIRS = 20_000
_WHITENING_DEGRADED_SHARE = 0.35
_EMBEDDING_SHRINKAGE = 0.5  # strong, since the recogniser's own geometry is already good
_APPEARANCE_SHRINKAGE = 0.01  # weak, since the stages were never trained to tell people apart

# An image is featureless if the cells of a coarse grid hardly differ.
_GREEN = 1  # the channel that stands in for brightness
_COARSE_CELLS = 4  # a side
_LEAST_COARSE_SHARE = 0.2  # of the spread of the pixels, which noise averages away
_LEAST_COARSE_SPREAD = 1  # in grey levels, for an image that is blank

_CHUNK = 1024  # faces whose stages are worked on together, so that no copy of them all is made
_TINY = 1e-12  # keeps a divisor from zero


class Description(NamedTuple):
    """The parts of some faces' descriptors, each with one row for each face."""

    quality: Tensor  # the score to expect against a good image of the same person
    novelty: Tensor  # the distance from the faces that the probe was fitted on; infinite for what is no face
    directions: list[Tensor]  # unit vectors, whose dot products are further evidence about a pair
    condition: Tensor | None  # unit vectors, on which the faces of one camera agree; None if no camera was simulated
    strangeness: Tensor | None  # how unusual the condition is
    variety: Tensor | None = None  # of the faces in each row, where some rows are sets


class _Reading(NamedTuple):
    """What the probe first makes of some faces' stages."""

    quality: Tensor
    projection: Tensor  # the principal components, and in one last column the length of what they leave out

    @property
    def components(self) -> Tensor:
        return self.projection[:, :-1]


class StageProbe(StoredNetwork, Estimator):
    """An estimator that gives each face a descriptor, which `split` takes apart.

    It reads `features` pooled statistics of the recogniser's stages, and keeps `components` principal components of
    them, `appearance` discriminants of people, and `condition` discriminants of cameras. A file of format 1 has none of
    the last. docs/confidence.md explains the parts.
    """

    file_kind = "probe"
    needs_stages = True
    centre: Tensor  # each feature's mean
    scale: Tensor  # and its standard deviation
    basis: Tensor  # the principal axes of the standardised features
    spread: Tensor  # the usual size of each column of a projection
    trend: Tensor  # how the components follow the quality
    discriminants: Tensor  # from the components, less their trend, to the appearance
    mean_unit: Tensor  # the mean of the unit embeddings
    whitening: Tensor  # of the unit embeddings

    def __init__(
        self, features: int, components: int, embedding_size: int, appearance: int, condition: int = 0
    ) -> None:
        super().__init__()
        self.sizes = {
            "features": features,
            "components": components,
            "embedding_size": embedding_size,
            "appearance": appearance,
            "condition": condition,
        }
        self.conditions = ConditionReader(components, condition) if condition else None
        self.network = perceptron(features, _QUALITY_HIDDEN, _QUALITY_DROPOUT)  # gives the quality
        self.gate = perceptron(features, _GATE_HIDDEN, _GATE_DROPOUT)  # is positive for what is no face
        shapes = {
            "centre": (features,),
            "scale": (features,),
            "basis": (components, features),
            "spread": (components + 1,),
            "trend": (_TREND_TERMS, components),
            "discriminants": (components, appearance),
            "mean_unit": (embedding_size,),
            "whitening": (embedding_size, embedding_size),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def header(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return self.sizes

    def fingerprint(self) -> str:
        """A digest of the tensors alone, since their shapes say all that the header does."""
        return tensors_fingerprint(self.state_dict())

    def forward(self, faces: Observation) -> Tensor:
        """A descriptor for each face. Blank images and noise are infinitely novel."""
        descriptors = self.describe(F.normalize(faces.embeddings), faces.stages)
        self.novelty(descriptors).masked_fill_(_is_featureless(faces.images()), math.inf)
        return descriptors

    def describe(self, units: Tensor, stages: Tensor, gated: bool = True) -> Tensor:
        """Descriptors, from unit embeddings and stages. If `gated`, what the gate calls no face is infinitely novel."""
        reading = self._read(stages)
        novelty = (reading.projection / self.spread).square().mean(1).sqrt()
        if gated:
            novelty = novelty.masked_fill(self._non_face_logits(stages) > 0, math.inf)
        appearance = self._without_trend(reading) @ self.discriminants
        columns = [reading.quality[:, None], novelty[:, None], self._whitened(units), F.normalize(appearance)]
        if self.conditions is not None:
            columns.append(self.conditions(reading.components))
        return torch.cat(columns, dim=1)

    def _whitened(self, units: Tensor) -> Tensor:
        return F.normalize(inner_products(units - self.mean_unit, self.whitening))

    def traits(self, descriptors: Tensor) -> Tensor:
        """The appearance and the condition: what is left to store beside an embedding and its quality."""
        return descriptors[:, _REST][:, self.sizes["embedding_size"] :]

    def assemble(self, means: Tensor, quality: Tensor, traits: Tensor) -> Tensor:
        """The descriptors of sets, from the means of their faces' unit embeddings and traits. None is novel."""
        appearance, condition = traits.tensor_split([self.sizes["appearance"]], dim=1)
        columns = [quality[:, None], torch.zeros(len(means), 1), self._whitened(means), F.normalize(appearance)]
        if self.conditions is not None:
            columns += [F.normalize(condition[:, :-1]), condition[:, -1:]]
        return torch.cat(columns, dim=1)

    @staticmethod
    def novelty(descriptors: Tensor) -> Tensor:
        """Each face's novelty, as a view of the descriptors."""
        return descriptors[:, _NOVELTY]

    @staticmethod
    def quality[Values: (Tensor, Array)](descriptors: Values) -> Values:
        """Each face's quality, out of descriptors in a tensor or an array."""
        return descriptors[:, _QUALITY]

    def split(self, descriptors: Tensor, variety: Tensor | None = None) -> Description:
        """Take descriptors apart. A probe that was fitted with no appearance has only one direction."""
        rest = descriptors[:, _REST]
        widths = [self.sizes["embedding_size"], self.sizes["appearance"]]
        directions = rest[:, : sum(widths)].split(widths, dim=1)
        condition = strangeness = None
        if self.conditions is not None:
            condition = rest[:, sum(widths) : -1].contiguous()
            strangeness = rest[:, -1]
        return Description(
            quality=self.quality(descriptors),
            novelty=self.novelty(descriptors),
            directions=[each.contiguous() for each in directions if each.shape[1] > 0],
            condition=condition,
            strangeness=strangeness,
            variety=variety,
        )

    def _standardised(self, stages: Tensor) -> Tensor:
        return (stages - self.centre).div_(self.scale)

    def _non_face_logits(self, stages: Tensor) -> Tensor:
        return self.gate(self._standardised(stages))[:, 0]

    def _read(self, stages: Tensor) -> _Reading:
        qualities = []
        projections = []
        for chunk in stages.split(_CHUNK):
            standard = self._standardised(chunk)
            components = inner_products(standard, self.basis)
            left_out = (standard.square().sum(1) - components.square().sum(1)).clamp(min=0).sqrt()
            qualities.append(self.network(standard)[:, 0])
            projections.append(torch.cat([components, left_out[:, None]], dim=1))
        return _Reading(torch.cat(qualities), torch.cat(projections))

    def _without_trend(self, reading: _Reading) -> Tensor:
        """The components, less the part that follows the quality, so that two poor images do not look alike."""
        return reading.components - _powers(reading.quality) @ self.trend

    @classmethod
    def fit(cls, views: Views, steps: int, appearance: int) -> "StageProbe":
        """Fit all but the gate. The quality takes `steps` steps, and there are up to `appearance` discriminants."""
        units = views.units.flatten(0, 1)
        stages = views.stages.flatten(0, 1)
        originals = slice(len(views.person))  # the rows of view 0, which is not degraded
        rows, features = stages.shape
        wanted = max(appearance, rows // _FACES_PER_COMPONENT)
        components = min(wanted, _MOST_COMPONENTS, features, rows)
        condition = min(dimensions_for(views.camera), components)
        probe = cls(features, components, units.shape[1], min(appearance, components), condition)

        probe._fit_standardisation(stages)
        probe._fit_quality(views, steps)
        probe._fit_basis(stages)
        reading = probe._read(stages)
        probe._fit_spread(reading)
        mated_pairs = views.draw_mated(_WHITENING_PAIRS, _WHITENING_DEGRADED_SHARE, by_cameras=False)
        probe.mean_unit = units[originals].mean(0)
        probe.whitening = _within_person_whitening(units, mated_pairs, _EMBEDDING_SHRINKAGE)
        probe._fit_appearance(reading, originals, mated_pairs)
        if probe.conditions is not None:
            probe.conditions.fit(reading.components.unflatten(0, views.camera.shape), views.camera)
        return probe.eval().requires_grad_(False)

    def fit_gate(self, views: Views, non_faces: Tensor, steps: int) -> None:
        """Learn to tell the stages of faces, however degraded, from those of other images."""
        half = _BATCH // 2
        is_non_face = torch.cat([torch.zeros(half), torch.ones(half)])
        as_given = round(_GATE_GIVEN_SHARE * half)

        def loss(_step: int) -> Tensor:
            given = _random_rows(views.stages[0], as_given)
            in_any_view = _random_rows(views.stages.flatten(0, 1), half - as_given)
            batch = torch.cat([given, in_any_view, _random_rows(non_faces, half)])
            return F.binary_cross_entropy_with_logits(self._non_face_logits(batch), is_non_face)

        optimise(self.gate.requires_grad_(), loss, steps, lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)

    def _fit_standardisation(self, stages: Tensor) -> None:
        self.centre = stages.mean(0)
        squares = torch.stack([(chunk - self.centre).square_().sum(0) for chunk in stages.split(_CHUNK)])
        std = (squares.sum(0) / (len(stages) - 1)).sqrt()
        self.scale = std + _SCALE_FLOOR * std.median() + _TINY

    def _fit_quality(self, views: Views, steps: int) -> None:
        """Train with PCNet's loss: the lower quality of a mated pair must predict its score."""
        pairs = views.draw_mated(steps * _BATCH, _QUALITY_DEGRADED_SHARE)
        scores_by_step = score_pairs(views.units.flatten(0, 1), pairs).view(steps, _BATCH)
        faces_by_step = pairs.view(steps, 2 * _BATCH)
        pairs_in_batch = torch.arange(2 * _BATCH).view(_BATCH, 2)
        last = self.network[-1]
        assert isinstance(last, nn.Linear)
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, _INITIAL_QUALITY)

        def loss(step: int) -> Tensor:
            stages = views.stages.flatten(0, 1).index_select(0, faces_by_step[step])
            qualities = self.network(self._standardised(stages))[:, 0]
            return loser_takes_all(qualities, pairs_in_batch, scores_by_step[step])

        optimise(self.network, loss, steps, lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)

    def _fit_basis(self, stages: Tensor) -> None:
        stride = max(1, len(stages) // _COMPONENT_SAMPLE)
        _, _, axes = torch.svd_lowrank(self._standardised(stages[::stride]), self.sizes["components"])
        self.basis = axes.T.contiguous()

    def _fit_spread(self, reading: _Reading) -> None:
        power = reading.projection.square().mean(0)
        mean_power = power[: self.sizes["components"]].mean()
        self.spread = (power + _POWER_FLOOR * mean_power).sqrt()

    def _fit_appearance(self, reading: _Reading, originals: slice, mated_pairs: Tensor) -> None:
        """Find linear discriminants of people, once the part of the components that follows quality is taken out."""
        powers = _powers(reading.quality)[originals]
        self.trend = torch.linalg.lstsq(powers, reading.components[originals], driver="gelsd").solution
        plain = self._without_trend(reading)
        # Once one person's images differ equally in all directions, those of most variance tell people apart best.
        within = _within_person_whitening(plain, mated_pairs, _APPEARANCE_SHRINKAGE)
        self.discriminants = within @ widest_axes(plain[originals] @ within, self.sizes["appearance"])


def _within_person_whitening(rows: Tensor, mated_pairs: Tensor, shrinkage: float) -> Tensor:
    """The map that plays down the directions in which the rows of one person's images differ."""
    return whitening(rows[mated_pairs[:, 0]] - rows[mated_pairs[:, 1]], shrinkage)


def _is_featureless(images: Tensor) -> Tensor:
    """Mark blank images and noise, which have no coarse structure, whatever the recogniser makes of them."""
    grey = images[..., _GREEN].float()[:, None]
    each_image = (1, 2, 3)
    coarse = F.adaptive_avg_pool2d(grey, _COARSE_CELLS).std(each_image)
    grey.sub_(grey.mean(each_image, keepdim=True))
    fine = grey.square_().mean(each_image).sqrt()  # faster than `std`
    return coarse < (_LEAST_COARSE_SHARE * fine).clamp(min=_LEAST_COARSE_SPREAD)


def _powers(quality: Tensor) -> Tensor:
    """The terms of a quadratic in each quality."""
    return torch.stack([torch.ones_like(quality), quality, quality.square()], dim=1)


def _random_rows(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]
