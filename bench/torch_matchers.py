"""The first training stage of both matchers in PyTorch, with the layers that posegrad's have."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, *, relu: bool = True) -> nn.Module:
    layers = [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, nn.ReLU(inplace=True) if relu else nn.Identity())


def joined(coarse: Tensor, *skips: Tensor) -> Tensor:
    return torch.cat([*skips, functional.interpolate(coarse, skips[0].shape[2:], mode="bilinear")], 1)


class Tower(nn.Module):
    def __init__(self, widths: list[int], plain_stages: int = 0) -> None:
        super().__init__()
        self.halves = nn.ModuleList(conv(widths[i], widths[i + 1], 3, 2) for i in range(5))
        self.blocks = nn.ModuleList(
            nn.Sequential(conv(w, w, 3), conv(w, w, 3, relu=False)) for w in widths[1 + plain_stages :]
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = []
        for i, halve in enumerate(self.halves, len(self.blocks) - 5):
            x = halve(x)
            if i >= 0:
                x = x + self.blocks[i](x)
            levels.append(x)
        return levels


class DenseLoss(nn.Module):
    """Each label is one cell here, and four in posegrad."""

    def __init__(self) -> None:
        super().__init__()
        self.tower = Tower([8, 16, 32, 64, 128, 128], 1)
        self.ascents = nn.ModuleList(
            [
                nn.Sequential(conv(256, 128, 1), conv(128, 96, 3)),
                nn.Sequential(conv(160, 96, 1), conv(96, 64, 3)),
                nn.Sequential(conv(96, 64, 1), nn.Conv2d(64, 64, 1)),
            ]
        )

    def forward(self, inputs: Tensor) -> Tensor:
        levels = self.tower(inputs)
        x = levels.pop()
        for ascent in self.ascents:
            x = ascent(joined(x, levels.pop()))
        with torch.autocast(x.device.type, enabled=False):
            cells = functional.normalize(x.float().permute(0, 2, 3, 1), dim=3)
            queries = 20 * cells[:, ::3, ::3].flatten(1, 2).roll(len(cells) // 2, 0)
            scores = (queries @ cells.flatten(1, 2).mT).flatten(0, 1)
            return functional.cross_entropy(
                scores, torch.arange(len(scores), device=x.device) % scores.shape[1]
            )


class HeatmapLoss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [16, 16, 32, 64, 128]
        self.target, self.source = Tower([4, *widths]), Tower([3, *widths])
        self.bottleneck = conv(256, 128, 3)
        self.ascents = nn.ModuleList(
            nn.Sequential(conv(widths[i + 1] + 2 * widths[i], widths[i], 1), conv(widths[i], widths[i], 3))
            for i in (3, 2, 1, 0)
        )
        self.logits = nn.Conv2d(16, 1, 1)

    def forward(self, target: Tensor, source: Tensor, noise: Tensor) -> Tensor:
        targets, sources = self.target(target), self.source(source)
        x = self.bottleneck(torch.cat([targets.pop(), sources.pop()], 1))
        for ascent in self.ascents:
            x = ascent(joined(x, targets.pop(), sources.pop()))
        logits = functional.interpolate(self.logits(x).float(), scale_factor=2, mode="bilinear").flatten(1)
        labels = noise.flatten(1).clamp(0, 1)
        losses = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        return ((losses - 10 * labels * logits.log_softmax(1)) * (1 + 10 * labels)).mean()
