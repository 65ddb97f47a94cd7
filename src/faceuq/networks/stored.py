"""How every network is saved, loaded and fingerprinted."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from .._compute.randomness import undisturbed
from ..errors import FaceuqError, StrPath
from ..io.formats import load_weights, save_weights
from ..io.hashing import fingerprint, tensors_fingerprint


class PluginError(FaceuqError):
    """A fault in the user's own class, or in reaching it. It is never blamed on the file that was being read."""


class StoredNetwork(nn.Module):
    """A network that is kept in one safetensors file, whose header says how to build it again."""

    file_kind: ClassVar[str]  # one of the formats in `io.formats.VERSIONS`
    noun: ClassVar[str] = "network"  # what an error message calls it

    def header(self) -> dict[str, Any]:
        """All that `from_stored` needs beside the tensors, as values that JSON can hold."""
        raise NotImplementedError

    @classmethod
    def from_stored(cls, header: dict[str, Any], state: Mapping[str, Tensor]) -> Self:
        """Rebuild the network from its file's contents. By default the header holds the constructor's arguments."""
        network = cls(**header)
        load_strictly(network, state)
        return network.requires_grad_(False)

    def fingerprint(self) -> str:
        """Text that changes whenever the header or a weight does. Caches and unfinished runs store it."""
        return fingerprint(self._identity(), tensors_fingerprint(self.state_dict()))

    def _identity(self) -> object:
        """What stands for the header in the fingerprint."""
        return self.header()

    def save(self, path: Path) -> None:
        """Write the header and the weights to a safetensors file."""
        save_weights(path, self.file_kind, self.header(), _unshared(self.state_dict()))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that `save` wrote. The network is on the CPU, in evaluation mode."""
        header, state = load_weights(path, cls.file_kind)
        try:
            with undisturbed():
                return cls.from_stored(header, state).eval()
        except PluginError:
            raise
        except (KeyError, TypeError, FaceuqError) as error:
            raise FaceuqError(f"{path} does not hold the {cls.noun} that it describes: {error}") from error


def _unshared(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copy the tensors of a layer that has two names, since safetensors refuses those that share memory."""
    addresses = set()
    result = {}
    for name, tensor in state.items():
        result[name] = tensor.clone() if tensor.data_ptr() in addresses else tensor
        addresses.add(tensor.data_ptr())
    return result


def load_strictly(network: nn.Module, state: Mapping[str, Any]) -> None:
    """Give the network these tensors. Every one of its own must be there, in its shape, with none left over."""
    wanted = network.state_dict()
    # A batch norm's count of steps has no effect on its output, and many checkpoints leave it out.
    counters = {name: torch.tensor(0) for name in wanted if name.endswith("num_batches_tracked")}
    given = {**counters, **state}
    problems = {
        "missing": [name for name in wanted if name not in given],
        "left over": [name for name in given if name not in wanted],
        "of another shape": [name for name in wanted if name in given and given[name].shape != wanted[name].shape],
    }
    complaints = [f"{len(names)} tensors {kind} (such as {names[0]})" for kind, names in problems.items() if names]
    if complaints:
        raise FaceuqError("; ".join(complaints))
    network.load_state_dict({name: given[name].to(wanted[name].dtype) for name in wanted}, assign=True)
