"""The residual networks of the published face recognisers."""

from collections import OrderedDict

from torch import Tensor, nn

from .trunk import Trunk

FACE_DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 14, 3), 100: (3, 13, 30, 3), 200: (6, 26, 60, 6)}
VGGFACE2_DEPTHS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}
WIDTHS = (64, 128, 256, 512)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, eps: float | None = 1e-5) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    )
    if eps:
        layers["norm"] = nn.BatchNorm2d(outputs, eps)
    return nn.Sequential(layers)


class _FaceBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, style: str, eps: float) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs, eps)
        self.first = _convolution(inputs, outputs, 3, eps=None if style == "curricularface" else eps)
        self.act = nn.PReLU(outputs)
        self.second = _convolution(outputs, outputs, 3, stride, eps)
        self.shortcut: nn.Module = nn.MaxPool2d(1, stride) if stride > 1 else nn.Identity()
        if inputs != outputs or (stride > 1 and style in ("arcface", "magface")):
            self.shortcut = _convolution(inputs, outputs, 1, stride, eps)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.act(self.first(self.norm(x)))).add_(self.shortcut(x))


class FaceResNet(Trunk):
    """The 112-pixel networks of ArcFace, MagFace, CurricularFace and AdaFace, whose name is the `style`."""

    width, run = 512 * 7 * 7, 7 * 7

    def __init__(self, style: str, depth: int, eps: float) -> None:
        super().__init__()
        self.stem, self.act = _convolution(3, 64, 3, eps=eps), nn.PReLU(64)
        self.body = nn.Sequential()
        for inputs, outputs, blocks in zip((64, *WIDTHS[:-1]), WIDTHS, FACE_DEPTHS[depth], strict=True):
            rest = (_FaceBlock(outputs, outputs, 1, style, eps) for _ in range(blocks - 1))
            self.body.append(nn.Sequential(_FaceBlock(inputs, outputs, 2, style, eps), *rest))
        self.norm = nn.BatchNorm2d(512, eps)
        self.stages = {f"body.{stage}": channels for stage, channels in enumerate(WIDTHS)}

    def forward(self, pixels: Tensor) -> Tensor:
        return self.norm(self.body(self.act(self.stem(pixels)))).flatten(1)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, excite: bool) -> None:
        super().__init__()
        outputs = 4 * width
        self.reduce = _convolution(inputs, width, 1, stride)
        self.middle = _convolution(width, width, 3)
        self.increase = _convolution(width, outputs, 1)
        self.shortcut = _convolution(inputs, outputs, 1, stride) if inputs != outputs else nn.Identity()
        self.gate = None
        if excite:
            self.gate = nn.Sequential(
                nn.Conv2d(outputs, outputs // 16, 1), nn.ReLU(), nn.Conv2d(outputs // 16, outputs, 1), nn.Sigmoid()
            )

    def forward(self, x: Tensor) -> Tensor:
        y = self.increase(self.middle(self.reduce(x).relu_()).relu_())
        if self.gate is not None:
            y = y * self.gate(y.mean((2, 3), keepdim=True))
        return y.add_(self.shortcut(x)).relu_()


class VGGFace2ResNet(Trunk):
    """Caffe's geometry: the stride is on a block's first convolution, and the pooling rounds up."""

    width = 2048

    def __init__(self, depth: int, excite: bool) -> None:
        super().__init__()
        self.stem, self.pool = _convolution(3, 64, 7, 2), nn.MaxPool2d(3, 2, ceil_mode=True)
        self.body = nn.Sequential()
        for inputs, width, blocks in zip((64, 256, 512, 1024), WIDTHS, VGGFACE2_DEPTHS[depth], strict=True):
            rest = (_Bottleneck(4 * width, width, 1, excite) for _ in range(blocks - 1))
            self.body.append(nn.Sequential(_Bottleneck(inputs, width, 1 if width == 64 else 2, excite), *rest))
        self.stages = {f"body.{stage}": 4 * width for stage, width in enumerate(WIDTHS)}

    def forward(self, pixels: Tensor) -> Tensor:
        return self.body(self.pool(self.stem(pixels).relu_())).mean((2, 3))
