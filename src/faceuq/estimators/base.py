"""The interfaces of estimators."""

from torch import Tensor, nn

from ..errors import FaceuqError
from ..imaging.crops import Crop
from ..networks.recognizer import Recognizer
from ..records import Array
from .observation import Observation


class Estimator(nn.Module):
    """Gives each face a quality: higher means that its comparisons can be trusted more."""

    crop: Crop | None = None  # a crop of its own, to be read with `faces.images(self.crop)`
    needs_stages = False  # whether it reads `faces.stages`
    needs_gradients = False  # whether it runs with autograd on, as for a gradient through `faces.recognizer`

    def forward(self, faces: Observation) -> Tensor:
        """One number per face."""
        raise NotImplementedError

    def check(self, recognizer: Recognizer) -> None:
        """Refuse a recogniser that lacks what the estimator needs, before any face is measured."""
        if self.needs_gradients and not recognizer.trunk.has_gradients:
            raise FaceuqError(
                f"The estimator {type(self).__name__} needs gradients, which an ONNX recogniser does not give."
            )

    def fingerprint(self) -> str | None:
        """Text that changes whenever the results would. With None they are never cached, and so never stale."""
        return None


class Comparator(Estimator):
    """An estimator that also has its own way to compare faces, which an evaluation sets beside the cosine."""

    def describe(self, faces: Observation) -> Tensor:
        """A row for each face, with all that `fuse` and `compare` need."""
        raise NotImplementedError

    def fuse(self, rows: Tensor, template: Array, weights: Tensor) -> Tensor:
        """A row for each set. `template` numbers each face's set from 0, and `weights` are low for video frames."""
        raise NotImplementedError

    def compare(self, references: Tensor, probes: Tensor) -> Tensor:
        """A score for each two rows: higher is more alike."""
        raise NotImplementedError
