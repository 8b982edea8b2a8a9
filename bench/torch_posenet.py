"""PoseNet and its joint loss in PyTorch: the peer for parity.py and versus.py."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# 1x1, 3x3 reduce, 3x3, 5x5 reduce, 5x5, pool projection.
MODULES = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}
HEAD_WEIGHTS = (0.3, 0.3, 1.0)


def rectified(layer: nn.Module, x: Tensor) -> Tensor:
    return functional.relu(layer(x), inplace=True)


def halved(x: Tensor) -> Tensor:
    halves: Tensor = functional.max_pool2d(x, 3, 2, ceil_mode=True)
    return halves


class LocalResponseNorm(nn.Module):
    """Exports as ONNX's own operator. PyTorch would write a slow chain of others."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return functional.local_response_norm(x, 5)
        methods = {
            "forward": staticmethod(lambda _, x: x.clone()),
            "symbolic": staticmethod(lambda graph, x: graph.op("LRN", x, size_i=5)),
        }
        operator: Any = type("Lrn", (torch.autograd.Function,), methods)
        result: Tensor = operator.apply(x)
        return result


class Inception(nn.Module):
    def __init__(self, channels: int, widths: list[int]) -> None:
        super().__init__()
        one, reduce3, three, reduce5, five, pool = widths
        self.one = nn.Conv2d(channels, one, 1)
        self.reduce3 = nn.Conv2d(channels, reduce3, 1)
        self.three = nn.Conv2d(reduce3, three, 3, padding=1)
        self.reduce5 = nn.Conv2d(channels, reduce5, 1)
        self.five = nn.Conv2d(reduce5, five, 5, padding=2)
        self.pool = nn.Conv2d(channels, pool, 1)
        self.channels = one + three + five + pool

    def forward(self, x: Tensor) -> Tensor:
        branches = [
            rectified(self.one, x),
            rectified(self.three, rectified(self.reduce3, x)),
            rectified(self.five, rectified(self.reduce5, x)),
            rectified(self.pool, functional.max_pool2d(x, 3, 1, 1)),
        ]
        return torch.cat(branches, 1)


class Head(nn.Module):
    def __init__(self, channels: int, reduced: int, side: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.side = side
        self.reduce = nn.Conv2d(channels, reduced, 1) if reduced else None
        self.hidden = nn.Linear((reduced or channels) * side * side, hidden)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden, 7)

    def forward(self, x: Tensor) -> Tensor:
        stride = x.shape[-1] // self.side
        x = functional.avg_pool2d(x, x.shape[-1] - (self.side - 1) * stride, stride)
        if self.reduce is not None:
            x = rectified(self.reduce, x)
        features = x.permute(0, 2, 3, 1).flatten(1)
        pose: Tensor = self.output(self.dropout(rectified(self.hidden, features)))
        return pose


class PoseNet(nn.Module):
    def __init__(self, size: int = 224, width: float = 1, *, dropout: bool = True, lrn: bool = True) -> None:
        super().__init__()
        self.norm = LocalResponseNorm() if lrn else nn.Identity()

        def fit(channels: int) -> int:
            return 8 * max(1, int(channels * width / 8 + 0.5))

        self.conv1 = nn.Conv2d(3, fit(64), 7, 2, 3)
        self.conv2_reduce = nn.Conv2d(fit(64), fit(64), 1)
        self.conv2 = nn.Conv2d(fit(64), fit(192), 3, padding=1)
        channels = {"stem": fit(192)}
        for name, widths in MODULES.items():
            module = Inception(list(channels.values())[-1], [fit(w) for w in widths])
            self.add_module(f"inception{name}", module)
            channels[name] = module.channels
        self.aux0 = Head(channels["4a"], fit(128), min(4, size // 16), fit(1024), 0.7 * dropout)
        self.aux1 = Head(channels["4d"], fit(128), min(4, size // 16), fit(1024), 0.7 * dropout)
        self.top = Head(channels["5b"], 0, 1, fit(2048), 0.5 * dropout)

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.norm(halved(rectified(self.conv1, x)))
        x = rectified(self.conv2, rectified(self.conv2_reduce, x))
        x = halved(self.norm(x))
        poses = []
        for name in MODULES:
            x = getattr(self, f"inception{name}")(x)
            if name in ("3b", "4e"):
                x = halved(x)
            if self.training and name in ("4a", "4d"):
                poses.append((self.aux0 if name == "4a" else self.aux1)(x))
        return [*poses, self.top(x)]


def joint_loss(poses: list[Tensor], labels: Tensor, alpha: float = 0.005, beta: float = 1) -> Tensor:
    """Labels are [N, 7]: the camera's centre in millimetres, then a quaternion."""
    rotations = functional.normalize(labels[:, 3:])
    terms = []
    for weight, pose in zip(HEAD_WEIGHTS, poses, strict=True):
        translation = (pose[:, :3] - labels[:, :3]).norm(dim=1)
        terms.append(weight * (alpha * translation + beta * (pose[:, 3:] - rotations).norm(dim=1)))
    return torch.stack(terms).sum(0).mean()
