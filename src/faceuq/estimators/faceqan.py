"""FaceQAN (Babnik, Peer and Štruc 2022): how far adversarial noise, and mirroring, move an embedding."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import check_count, check_rate
from ..io.hashing import fingerprint
from ..networks.recognizer import Recognizer
from .base import Estimator
from .observation import Observation

_WHITE = 255
_LEVELS_PER_UNIT = 127.5  # the paper's pixels run from -1 to 1
_CPU_FACES = 16  # attacked together, so that the activations stay in the processor's cache
_WIDTH_AXIS = 2


class FaceQAN(Estimator):
    """Makes `attacks` adversarial examples of each face, each in `steps` steps of the size `epsilon`."""

    needs_gradients = True

    def __init__(
        self, attacks: int = 10, steps: int = 5, epsilon: float = 0.001, power: float = 5, seed: int = 0
    ) -> None:
        super().__init__()
        check_count("FaceQAN's attacks", attacks, least=2)
        check_count("FaceQAN's steps", steps)
        check_rate("FaceQAN's epsilon", epsilon)
        self.attacks = attacks
        self.steps = steps
        self.epsilon = epsilon
        self.power = power
        self.seed = seed

    def forward(self, faces: Observation) -> Tensor:
        """`((mean + 1) / 2 * (1 - std) * symmetry) ^ power`, over the similarities to the adversarial examples."""
        images = faces.images().float()
        parts = images.split(_CPU_FACES if images.is_cpu else len(images))
        return torch.cat([self._quality(faces.recognizer, part) for part in parts])

    def _quality(self, recognizer: Recognizer, images: Tensor) -> Tensor:
        with torch.no_grad():
            embeddings = recognizer(images)
            symmetry = F.cosine_similarity(embeddings, recognizer(images.flip(_WIDTH_AXIS)))
        # All faces get the same noise, so that no result depends on the batch.
        generator = torch.Generator().manual_seed(self.seed)
        noises = 2 * torch.rand(self.attacks, *images.shape[1:], generator=generator) - 1
        attacked = [self._attack(recognizer, images, embeddings, noise.to(images)) for noise in noises]
        similarities = torch.stack(attacked)
        robustness = (similarities.mean(0) + 1) / 2 * (1 - similarities.std(0)).clamp(0, 1)
        quality = robustness * symmetry
        return quality.sign() * quality.abs() ** self.power

    def _attack(self, recognizer: Recognizer, images: Tensor, embeddings: Tensor, noise: Tensor) -> Tensor:
        """Each face's similarity to its adversarial example, which the basic iterative method finds."""
        step_size = self.epsilon * _LEVELS_PER_UNIT
        examples = (images + step_size * noise).clamp(0, _WHITE)
        for _ in range(self.steps):
            similarities = F.cosine_similarity(recognizer(examples.requires_grad_()), embeddings)
            (gradient,) = torch.autograd.grad(similarities.sum(), examples)
            examples = (examples.detach() - step_size * gradient.sign()).clamp(0, _WHITE)
        with torch.no_grad():
            return F.cosine_similarity(recognizer(examples), embeddings)

    def fingerprint(self) -> str:
        """That of its options."""
        return fingerprint(self.attacks, self.steps, self.epsilon, self.power, self.seed)
