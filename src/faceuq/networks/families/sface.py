"""SFace, as OpenCV publishes it in ONNX."""

from pathlib import Path

from ...io.hub import SFACE
from .base import Request
from .onnx_models import Onnx


class SFace(Onnx):
    """An ONNX model that is known to take RGB values from 0 to 255."""

    stored_name = Onnx.stored_name

    def __init__(self) -> None:
        super().__init__(overrides={"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)})

    def configured(self, request: Request) -> "SFace":
        """The family as it is, since its graph is read with the input that is known."""
        request.refuse_backbone()
        return self

    def locate(self, request: Request) -> Path:
        """Find the user's file, or else fetch the published one."""
        if request.weights:
            return super().locate(request)
        return SFACE.fetch("recognizer.weights=FILE")
