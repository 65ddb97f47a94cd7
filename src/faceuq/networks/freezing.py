"""Leaving the first stages of a trained network as they are, which spares a third of a training step."""

import torch
from torch import Tensor, nn

from ..errors import FaceuqError, check_count
from .trunk import Trunk


def freeze_stages(trunk: Trunk, stages: int, pixels: Tensor) -> None:
    """Stop training all that the output of so many stages depends on. `pixels` is any input of the trunk."""
    check_count("model.frozen_stages", stages, least=0)
    if stages > len(trunk.stages):
        raise FaceuqError(f"This network has {len(trunk.stages)} stages. Lower model.frozen_stages.")
    if not stages:
        return
    last_frozen = trunk.get_submodule(list(trunk.stages)[stages - 1])
    outputs: list[Tensor] = []
    with last_frozen.register_forward_hook(lambda _layer, _inputs, output: outputs.append(output.sum())):
        trunk.eval()  # so that these pixels leave no trace in the batch norms
        trunk(pixels)
        trunk.train()
    weights = list(trunk.parameters())
    gradients = torch.autograd.grad(outputs[0], weights, allow_unused=True)
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.requires_grad_(gradient is None)


def hold_frozen_statistics(network: nn.Module) -> None:
    """Keep the batch norms whose weights are frozen from following the batches."""
    for layer in network.modules():
        is_norm = isinstance(layer, nn.BatchNorm2d | nn.SyncBatchNorm)
        if is_norm and not any(weight.requires_grad for weight in layer.parameters()):
            layer.eval()
