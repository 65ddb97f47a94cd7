"""The steps that families share in turning a checkpoint's tensor names into faceuq's."""

import re
from collections.abc import Mapping

import torch

from ...errors import FaceuqError
from ..blueprint import State

_WRAPPERS = ("model", "module", "net", "backbone", "features")  # attributes under which trainers keep a network
_COMPILED = "_orig_mod."  # what `torch.compile` puts in the names


def unwrapped(state: State, first_layer: str) -> tuple[list[str], State]:
    """The wrappers that trainers put around a network, outermost first, and the network's own tensors."""
    state = {key.replace(_COMPILED, ""): tensor for key, tensor in state.items()}
    wrappers = []
    while not any(key.startswith(f"{first_layer}.") for key in state):
        outermost = {key.partition(".")[0] for key in state}
        candidates = [name for name in _WRAPPERS if name in outermost]
        if not candidates:
            raise FaceuqError(f"it has no layer named {first_layer}")
        wrappers.append(candidates[0])
        prefix = f"{candidates[0]}."
        state = {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}
    return wrappers, state


def prefixed(prefix: str, state: State) -> State:
    """The same tensors, with `prefix` before each name."""
    return {prefix + key: tensor for key, tensor in state.items()}


def renamed(state: State, modules: Mapping[str, str | None]) -> State:
    """Give modules new names, or drop those whose new name is None. Others stay, for the strict load to refuse."""
    result = {}
    for key, tensor in state.items():
        module, _, leaf = key.rpartition(".")
        target = modules.get(module, module)
        if target is not None:
            result[f"{target}.{leaf}"] = tensor
    return result


def find_depth(state: State, block_pattern: str, depths: Mapping[int, tuple[int, ...]]) -> int:
    """The depth that has as many residual blocks as the checkpoint. The pattern matches the name of a block."""
    matches = [re.match(block_pattern, key) for key in state]
    found = len({match[0] for match in matches if match})
    for depth, blocks_per_stage in depths.items():
        if sum(blocks_per_stage) == found:
            return depth
    raise FaceuqError(f"it has {found} residual blocks named in this family's way")


def block_positions(blocks_per_stage: tuple[int, ...]) -> list[tuple[int, int]]:
    """For each residual block in turn, its stage and its place in that stage, both counted from 0."""
    positions = []
    for stage, count in enumerate(blocks_per_stage):
        for block in range(count):
            positions.append((stage, block))
    return positions


def block_names(prefix: str, stage: int, block: int, layers: Mapping[str, str]) -> dict[str, str]:
    """The old and new names of one residual block's layers. The old ones begin with `prefix`."""
    return {prefix + old: f"trunk.body.{stage}.{block}.{new}" for old, new in layers.items()}


def embedding_size(state: State) -> int:
    """The number of outputs of the embedding layer, once that has been renamed."""
    if "head.linear.weight" not in state:
        raise FaceuqError("it has no embedding layer")
    return len(state["head.linear.weight"])


def with_plain_linear(state: State) -> tuple[int | None, State]:
    """The embedding size, and the tensors with that layer as a matrix and a bias. With no such layer, the size is None.

    A checkpoint may have left the bias out, or have used a 1 x 1 convolution.
    """
    if "head.linear.weight" not in state:
        return None, state
    size = embedding_size(state)
    no_bias = {"head.linear.bias": torch.zeros(size)}
    matrix = {"head.linear.weight": state["head.linear.weight"].flatten(1)}
    return size, no_bias | state | matrix


def with_affine_norm(state: State) -> State:
    """Give the head's batch norm a scale of 1 and a shift of 0, if it was trained without them."""
    size = embedding_size(state)
    return {"head.norm.weight": torch.ones(size), "head.norm.bias": torch.zeros(size)} | state
