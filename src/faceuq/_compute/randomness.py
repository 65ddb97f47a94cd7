"""Seeded work that leaves the program's own random numbers as they were."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch


def undisturbed() -> AbstractContextManager[None]:
    """What torch draws on the CPU inside the block, such as weights that are then replaced, is drawn again after it."""
    return torch.random.fork_rng(devices=[])


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Inside the block, torch draws from this seed on the CPU and on `device`."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
