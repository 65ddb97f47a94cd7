"""Any ONNX model that gives a face one number, such as eDifFIQA or OFIQ's unified quality score."""

from typing import Any

import torch
from torch import Tensor

from ..errors import FaceuqError, StrPath, existing_file
from ..io.hashing import fingerprint, short_hash
from ..io.hub import EDIFFIQA
from ..networks.onnx_session import Session
from ..networks.preprocessing import Scale, input_overrides
from .base import Estimator
from .observation import Observation


class OnnxQuality(Estimator):
    """The model's first output, for aligned faces. Its input is read from the graph as an ONNX recogniser's is.

    `size`, `bgr`, `mean` and `std` say what the graph leaves open.
    """

    def __init__(
        self,
        weights: StrPath,
        size: int | None = None,
        bgr: bool | None = None,
        mean: Scale = None,
        std: Scale = None,
        higher_is_better: bool = True,
    ) -> None:
        super().__init__()
        path = existing_file(weights, "ONNX quality model")
        overrides = input_overrides("estimators.NAME", bgr, mean, std)
        try:
            from ..networks.onnx_reading import read_whole

            self.preprocessing, self._graph = read_whole(path, size, overrides)
        except ImportError as error:
            raise FaceuqError('ONNX models need the onnx extra. In a clone, run: pip install ".[onnx]"') from error
        self.crop = self.preprocessing.crop
        self.higher_is_better = higher_is_better
        self._sessions: dict[torch.device, Session] = {}
        numbers = self._run(self.preprocessing.trial_input())[0].numel()
        if numbers != 1:
            raise FaceuqError(
                f"{path} gives {numbers} numbers for a face, not one. For the norm of a recogniser's embedding, take"
                " estimators=[second_norm]."
            )

    def _run(self, pixels: Tensor) -> Tensor:
        if pixels.device not in self._sessions:
            self._sessions[pixels.device] = Session(self._graph, pixels.device)
        (output,) = self._sessions[pixels.device](pixels)
        return output

    def forward(self, faces: Observation) -> Tensor:
        """The model's number for its own crop of each face, negated if lower is better."""
        quality = self._run(self.preprocessing(faces.images(self.crop))).flatten()
        return quality if self.higher_is_better else -quality

    def fingerprint(self) -> str:
        """That of the graph and its input."""
        return fingerprint(short_hash(self._graph), self.preprocessing, self.higher_is_better)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the sessions, which cannot be copied or pickled."""
        return self.__dict__ | {"_sessions": {}}


class EDifFIQA(OnnxQuality):
    """eDifFIQA(T) (Babnik, Peer and Štruc 2024) as OpenCV publishes it. Without `weights`, it comes from the hub."""

    def __init__(self, weights: StrPath | None = None) -> None:
        super().__init__(weights or EDIFFIQA.fetch("estimators.ediffiqa.weights=FILE"), mean=127.5, std=127.5)


class OFIQ(OnnxQuality):
    """OFIQ's unified quality score (ISO/IEC 29794-5), before the sigmoid that takes it to between 0 and 100.

    `weights` is its `magface_iresnet50_norm.onnx`.
    """

    def __init__(self, weights: StrPath) -> None:
        super().__init__(weights, bgr=True, mean=0, std=255)
