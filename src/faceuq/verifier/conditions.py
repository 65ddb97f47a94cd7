"""How a face was taken: its light, backdrop, optics and coverings, as far as they make strangers look alike."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .views import NO_CAMERA, count_cameras
from .whitening import group_means, whitening, widest_axes

_MOST_DIMENSIONS = 16
_CAMERAS_PER_DIMENSION = 2  # with fewer, the last dimensions would describe only the cameras that they came from
_SHRINKAGE = 0.001


def dimensions_for(camera: Tensor) -> int:
    """How many dimensions of condition can be learnt from faces with these camera numbers."""
    return min(_MOST_DIMENSIONS, count_cameras(camera) // _CAMERAS_PER_DIMENSION)


class ConditionReader(nn.Module):
    """Reads each face's condition from the principal components of the recogniser's stages.

    It gives a unit vector, on which the faces of one camera agree, and in a last column the face's strangeness: the
    logarithm of its Mahalanobis distance from the photographs of the fit, as they were given.
    """

    centre: Tensor  # of those photographs
    whitening: Tensor  # of them too
    discriminants: Tensor  # of cameras

    def __init__(self, components: int, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(components))
        self.register_buffer("whitening", torch.zeros(components, components))
        self.register_buffer("discriminants", torch.zeros(components, dimensions))

    def forward(self, components: Tensor) -> Tensor:
        """A row for each face."""
        deviations = components - self.centre
        distance = (deviations @ self.whitening).norm(dim=1, keepdim=True)
        return torch.cat([F.normalize(deviations @ self.discriminants), distance.log()], dim=1)

    def fit(self, components: Tensor, camera: Tensor) -> None:
        """`components` and `camera` have a row for each view of the same faces, the first being the faces as given."""
        given = components[0]
        self.centre = given.mean(0)
        self.whitening = whitening(given - self.centre, _SHRINKAGE)

        is_taken = camera != NO_CAMERA
        taken = components[is_taken]
        _, number = camera[is_taken].unique(return_inverse=True)
        within = whitening(taken - group_means(taken, number)[number], _SHRINKAGE)
        # Each face is set against itself as it was given, so that a camera's effect is free of who stood before it.
        changes = taken - given.expand_as(components)[is_taken]
        effects = group_means(changes, number) @ within
        self.discriminants = within @ widest_axes(effects, self.discriminants.shape[1])
