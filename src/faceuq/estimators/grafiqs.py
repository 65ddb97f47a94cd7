"""GraFIQs (Kolf, Damer and Boutros 2024): how much a face would have to change to fit the training statistics."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn

from ..errors import FaceuqError, check_count
from ..networks.recognizer import Recognizer
from .base import Estimator
from .observation import Observation

_MAP_AXES = (2, 3)


def _batch_norms(recognizer: Recognizer) -> list[nn.BatchNorm2d]:
    return [layer for layer in recognizer.trunk.modules() if isinstance(layer, nn.BatchNorm2d)]


def _mismatch(norm: nn.BatchNorm2d, maps: Tensor) -> Tensor:
    """For each face, the squared distance of its channels' means and deviations from those of the training faces."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    variance, mean = torch.var_mean(maps, _MAP_AXES, correction=0)
    deviation = (variance + norm.eps).sqrt()
    usual_deviation = (norm.running_var + norm.eps).sqrt()
    return ((mean - norm.running_mean).square() + (deviation - usual_deviation).square()).sum(1)


class GraFIQs(Estimator):
    """Takes the gradient at the output of the recogniser's `stage`, counted from 1. With 0, at the image."""

    needs_gradients = True

    def __init__(self, stage: int = 2) -> None:
        super().__init__()
        check_count("GraFIQs' stage", stage, least=0)
        self.stage = stage

    def check(self, recognizer: Recognizer) -> None:
        """It needs batch norms, which transformers and EdgeFace do not have."""
        super().check(recognizer)
        if not _batch_norms(recognizer):
            raise FaceuqError(
                f"GraFIQs reads batch norms, and the recogniser {recognizer.name} has none. Leave it out, or take"
                " estimators=[second_grafiqs] with a recogniser that has them."
            )
        if self.stage > len(recognizer.trunk.stages):
            raise FaceuqError(f"This recogniser has {len(recognizer.trunk.stages)} stages. Lower GraFIQs' stage.")

    def forward(self, faces: Observation) -> Tensor:
        """The summed magnitude of the mean mismatch's gradient, negated so that higher is better."""
        recognizer = faces.recognizer
        trunk = recognizer.trunk
        pixels = recognizer.blueprint.preprocessing(faces.images()).requires_grad_()
        outputs = [pixels]  # and then each stage's
        mismatches: list[Tensor] = []

        def keep_output(_stage: nn.Module, _inputs: object, output: Tensor) -> None:
            outputs.append(output)

        def keep_mismatch(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
            mismatches.append(_mismatch(norm, *inputs))

        with ExitStack() as hooks:
            for name in trunk.stages:
                hooks.enter_context(trunk.get_submodule(name).register_forward_hook(keep_output))
            for norm in _batch_norms(recognizer):
                hooks.enter_context(norm.register_forward_pre_hook(keep_mismatch))
            trunk(pixels)
        # No face's loss depends on another's, so the gradient of their sum holds each one's own.
        losses = torch.stack(mismatches).mean(0)
        (gradient,) = torch.autograd.grad(losses.sum(), outputs[self.stage], allow_unused=True)
        if gradient is None:
            raise FaceuqError(f"No batch norm follows stage {self.stage} of this recogniser. Lower GraFIQs' stage.")
        return -gradient.abs().flatten(1).sum(1)

    def fingerprint(self) -> str:
        """That of its option."""
        return f"stage {self.stage}"
