"""Images that show no face, from which a probe learns to tell that it has been given one."""

import cv2
import numpy as np

from ..arrays import Array


class NonFaces:
    """A transform that replaces a face by a flat colour, noise, a pattern, or scraps of itself."""

    def __repr__(self) -> str:
        return "NonFaces()"

    def __call__(self, image: Array, seed: int) -> Array:
        rng, size = np.random.default_rng(seed), len(image)
        channels = rng.choice([1, 3])
        first, second = rng.uniform(-40, 295, (2, channels))
        match rng.integers(6):
            case 0:
                result = first + rng.normal(0, rng.choice([0, 0, 3, 30]), (size, size, channels))
            case 1:
                cells = rng.choice([size, size, size // 2, size // 5, 6, 3])
                result = cv2.resize(
                    rng.uniform(0, 255, (cells, cells, channels)), (size, size), interpolation=cv2.INTER_CUBIC
                )
            case 2:
                phase = np.indices((size, size)).T @ (rng.normal(size=2) * rng.choice([0.02, 0.2, 1.5]))
                result = first + (second - first) * (rng.choice([0.5, 9]) * np.sin(phase) + 0.5).clip(0, 1)[..., None]
            case 3:
                side = int(size * rng.uniform(0.1, 0.35))
                top, left = rng.integers(size - side, size=2)
                result = cv2.resize(
                    np.rot90(image[top : top + side, left : left + side], rng.integers(4)), (size, size)
                )
            case _:
                side = max(2, size // rng.integers(3, 9))
                count = -(-size // side)
                corners = rng.integers(size - side, size=(count, count, 2))
                tiles = [
                    [np.rot90(image[y : y + side, x : x + side], rng.integers(4)) for y, x in row] for row in corners
                ]
                result = cv2.GaussianBlur(
                    np.vstack([np.hstack(row) for row in tiles])[:size, :size], (0, 0), rng.uniform(0.2, 1.5)
                )
                result = result[..., rng.permutation(3)] if rng.random() < 0.5 else result
        return np.broadcast_to(result.reshape(size, size, -1), image.shape).clip(0, 255).astype(np.uint8)
