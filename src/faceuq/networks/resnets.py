"""The residual networks of the published face recognisers."""

from collections import OrderedDict
from dataclasses import dataclass

from torch import Tensor, nn

from .trunk import Trunk

# For each depth, the number of blocks in each of the four stages.
FACE_DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 14, 3), 100: (3, 13, 30, 3), 200: (6, 26, 60, 6)}
VGGFACE2_DEPTHS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}

_STEM_WIDTH = 64
_STAGE_WIDTHS = (64, 128, 256, 512)
_LAST_MAP = 7 * 7  # what four halvings leave of 112 x 112 pixels
_EXPANSION = 4  # a bottleneck's output has so many times the channels of its middle
_GATE_REDUCTION = 16  # of squeeze-and-excitation (Hu et al. 2018)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, eps: float | None = 1e-5) -> nn.Sequential:
    """A convolution named `conv`, and unless `eps` is None, a batch norm named `norm`."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    layers["conv"] = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    if eps:
        layers["norm"] = nn.BatchNorm2d(outputs, eps)
    return nn.Sequential(layers)


@dataclass(frozen=True)
class BlockStyle:
    """The two details in which the residual blocks of the 112-pixel networks differ."""

    middle_norm: bool  # whether a batch norm follows the first convolution
    strided_projection: bool  # whether a shortcut that only halves the map is a convolution, or just skips pixels


class _FaceBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, style: BlockStyle, eps: float) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs, eps)
        self.first = _convolution(inputs, outputs, kernel=3, eps=eps if style.middle_norm else None)
        self.act = nn.PReLU(outputs)
        self.second = _convolution(outputs, outputs, kernel=3, stride=stride, eps=eps)
        self.shortcut: nn.Module
        if inputs != outputs or (stride > 1 and style.strided_projection):
            self.shortcut = _convolution(inputs, outputs, kernel=1, stride=stride, eps=eps)
        elif stride > 1:
            self.shortcut = nn.MaxPool2d(kernel_size=1, stride=stride)
        else:
            self.shortcut = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.act(self.first(self.norm(x)))
        y = self.second(y)
        return y.add_(self.shortcut(x))


class FaceResNet(Trunk):
    """The 112-pixel network of ArcFace, MagFace, CurricularFace and AdaFace."""

    width = _STAGE_WIDTHS[-1] * _LAST_MAP
    run = _LAST_MAP

    def __init__(self, style: BlockStyle, depth: int, eps: float) -> None:
        super().__init__()
        self.stem = _convolution(3, _STEM_WIDTH, kernel=3, eps=eps)
        self.act = nn.PReLU(_STEM_WIDTH)
        self.body = nn.Sequential()
        inputs = _STEM_WIDTH
        for outputs, blocks in zip(_STAGE_WIDTHS, FACE_DEPTHS[depth], strict=True):
            stage = nn.Sequential(_FaceBlock(inputs, outputs, stride=2, style=style, eps=eps))
            for _ in range(blocks - 1):
                stage.append(_FaceBlock(outputs, outputs, stride=1, style=style, eps=eps))
            self.body.append(stage)
            inputs = outputs
        self.norm = nn.BatchNorm2d(_STAGE_WIDTHS[-1], eps)
        self.stages = {f"body.{number}": channels for number, channels in enumerate(_STAGE_WIDTHS)}

    def forward(self, pixels: Tensor) -> Tensor:
        """The last stage's whole map, flattened channel by channel."""
        maps = self.body(self.act(self.stem(pixels)))
        return self.norm(maps).flatten(1)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, excite: bool) -> None:
        super().__init__()
        outputs = _EXPANSION * width
        self.reduce = _convolution(inputs, width, kernel=1, stride=stride)
        self.middle = _convolution(width, width, kernel=3)
        self.increase = _convolution(width, outputs, kernel=1)
        self.shortcut = _convolution(inputs, outputs, kernel=1, stride=stride) if inputs != outputs else nn.Identity()
        self.gate = _gate(outputs) if excite else None

    def forward(self, x: Tensor) -> Tensor:
        y = self.reduce(x).relu_()
        y = self.middle(y).relu_()
        y = self.increase(y)
        if self.gate is not None:
            y = y * self.gate(y.mean((2, 3), keepdim=True))
        return y.add_(self.shortcut(x)).relu_()


def _gate(channels: int) -> nn.Sequential:
    """Squeeze-and-excitation, which turns the channels' means into a weight for each channel."""
    squeezed = channels // _GATE_REDUCTION
    return nn.Sequential(nn.Conv2d(channels, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, channels, 1), nn.Sigmoid())


class VGGFace2ResNet(Trunk):
    """VGGFace2's ResNet, or with `excite` its SENet.

    It has Caffe's geometry: the stride is on a block's first convolution, and the pooling rounds up.
    """

    width = _EXPANSION * _STAGE_WIDTHS[-1]

    def __init__(self, depth: int, excite: bool) -> None:
        super().__init__()
        self.stem = _convolution(3, _STEM_WIDTH, kernel=7, stride=2)
        self.pool = nn.MaxPool2d(kernel_size=3, stride=2, ceil_mode=True)
        self.body = nn.Sequential()
        self.stages = {}
        inputs = _STEM_WIDTH
        for number, (width, blocks) in enumerate(zip(_STAGE_WIDTHS, VGGFACE2_DEPTHS[depth], strict=True)):
            outputs = _EXPANSION * width
            stride = 1 if number == 0 else 2  # before the first stage, the pooling has halved the map
            stage = nn.Sequential(_Bottleneck(inputs, width, stride=stride, excite=excite))
            for _ in range(blocks - 1):
                stage.append(_Bottleneck(outputs, width, stride=1, excite=excite))
            self.body.append(stage)
            self.stages[f"body.{number}"] = outputs
            inputs = outputs

    def forward(self, pixels: Tensor) -> Tensor:
        """The mean of each channel of the last stage."""
        maps = self.body(self.pool(self.stem(pixels).relu_()))
        return maps.mean((2, 3))
