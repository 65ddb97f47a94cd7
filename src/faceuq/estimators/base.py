"""The interface of an estimator."""

from torch import Tensor, nn

from ..imaging.crops import Crop
from .observation import Observation


class Estimator(nn.Module):
    """Gives each face a quality: higher means that its comparisons can be trusted more."""

    crop: Crop | None = None  # a crop of its own, to be read with `faces.images(self.crop)`
    needs_stages = False  # whether it reads `faces.stages`
    needs_gradients = False  # whether it runs with autograd on, as for a gradient through `faces.recognizer`

    def forward(self, faces: Observation) -> Tensor:
        """One number per face."""
        raise NotImplementedError

    def fingerprint(self) -> str | None:
        """Text that changes whenever the results would. With None they are never cached, and so never stale."""
        return None
