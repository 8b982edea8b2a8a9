"""The network of coordinate_net.h in PyTorch, with an L1 loss."""

from torch import Tensor, nn
from torch.nn import functional

from torch_matchers import conv, joined


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.path = nn.Sequential(conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3, relu=False))
        self.shortcut = nn.Identity() if stride == 1 else conv(inputs, outputs, 1, 2, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.path(x) + self.shortcut(x), inplace=True)


class CoordinateLoss(nn.Module):
    """Takes images that are normalised already, which posegrad does within its step."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1))
        self.stages = nn.ModuleList(
            nn.Sequential(ResidualBlock(max(width // 2, 64), width), ResidualBlock(width, width))
            for width in (64, 128, 256, 512)
        )
        self.decoder = nn.ModuleList([conv(512 + 256, 128, 3), conv(128 + 128, 64, 3), conv(64 + 64, 64, 3)])
        self.output = nn.Conv2d(64, 5, 1)

    def forward(self, images: Tensor, target: Tensor) -> Tensor:
        levels = [self.stem(images)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        x = levels.pop()
        for block in self.decoder:
            x = block(joined(x, levels.pop()))
        return functional.l1_loss(self.output(x).float(), target)
