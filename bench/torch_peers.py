"""The worker of versus.py: prints one peer's milliseconds for one benchmark.

Usage: torch_peers.py DEVICE/WORK/PRECISION PEER SECONDS ROUNDS

A peer's name starts with how PyTorch runs: `eager`; `captured`, as one torch.cuda.CUDAGraph; `compiled`, by
torch.compile; or `graphs`, by torch.compile with its own CUDA graphs.
"""

import io
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from torch_coordinates import CoordinateLoss
from torch_matchers import DenseLoss, HeatmapLoss
from torch_posenet import PoseNet, joint_loss

Result = TypeVar("Result")
Work = Callable[[], object]
POSENETS = {"full": (224, 1.0), "quarter": (64, 0.25)}
COORDINATE_SIDES = {"coordinates": 128, "coordinates96": 96}


@dataclass
class Peer:
    name: str
    device: str
    precision: str

    @property
    def captured(self) -> bool:
        return self.name.startswith("captured")

    def repeatable(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """The work itself, or the replay of its graph."""
        if not self.captured:
            return work
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # cuDNN tries its algorithms, and the optimiser makes its state.
            for _ in range(3):
                work()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = work()

        def replay(_operands: object = work) -> Result:  # The graph holds only their addresses.
            graph.replay()
            return result

        return replay

    def prepare(self, network: nn.Module) -> Callable[..., Tensor]:
        """Channels-last, and compiled if this peer is."""
        network.to(self.device)
        for parameter in network.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        mode = {"compiled": "default", "graphs": "reduce-overhead"}.get(self.name.split()[0])
        forward = torch.compile(network, mode=mode) if mode else network

        def run(*inputs: Tensor) -> Tensor:
            # A capture must not keep cast weights from before it.
            with torch.autocast(self.device, torch.bfloat16, self.precision == "bf16", not self.captured):
                result: Tensor = forward(*inputs)
            return result

        return run

    def images(self, count: int, height: int, width: int, channels: int) -> Tensor:
        return torch.randn(count, height, width, channels, device=self.device).permute(0, 3, 1, 2)

    def posenet(self, name: str) -> PoseNet:
        return PoseNet(*POSENETS[name], lrn="without LRN" not in self.name)


def training(peer: Peer, name: str, batch: int) -> Work:
    """With a fused optimiser, and the batch already on the device."""
    network: nn.Module
    if name == "dense":
        network, inputs = DenseLoss(), [peer.images(2 * batch, 160, 224, 8)]
    elif name == "heatmap":
        network, inputs = HeatmapLoss(), [peer.images(batch, 64, 64, channels) for channels in (4, 3, 1)]
    elif side := COORDINATE_SIDES.get(name):
        network = CoordinateLoss()
        inputs = [peer.images(batch, side, side, 3), peer.images(batch, side // 4, side // 4, 5)]
    else:
        network, inputs = peer.posenet(name), [peer.images(batch, POSENETS[name][0], POSENETS[name][0], 3)]
    forward = peer.prepare(network)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True, capturable=peer.captured)
    labels = 300 * torch.randn(batch, 7, device=peer.device)

    def step() -> None:
        optimizer.zero_grad()
        result = forward(*inputs)
        torch.autograd.backward(
            joint_loss([pose.float() for pose in result], labels) if name in POSENETS else result
        )
        optimizer.step()

    return peer.repeatable(step)


def inference(peer: Peer, name: str) -> Work:
    """From an image on the device to its pose on the host."""
    network = peer.posenet(name).eval()
    image = peer.images(1, POSENETS[name][0], POSENETS[name][0], 3)
    if not peer.name.startswith("onnxruntime"):
        if peer.precision == "bf16":  # Cast once, and not in every call.
            network, image = network.bfloat16(), image.bfloat16()
        forward = peer.prepare(network)
        poses = peer.repeatable(torch.inference_mode()(lambda: forward(image)))
        return lambda: poses()[-1].cpu()

    import onnxruntime

    file = io.BytesIO()
    torch.onnx.export(network, (image,), file, input_names=["image"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    feed = {"image": image.contiguous().numpy()}
    return lambda: session.run(None, feed)


def procrustes(peer: Peer, samples: int, matches: int) -> Work:
    inputs = [torch.rand(samples, matches, n, device=peer.device, requires_grad=True) for n in (3, 3, 1)]

    def both_passes() -> object:
        targets, sources, weights = inputs
        weights = weights / weights.sum(1, keepdim=True)
        target, source = weights.mT @ targets, weights.mT @ sources
        u, _, vh = torch.linalg.svd(((targets - target) * weights).mT @ (sources - source))
        signs = torch.ones(samples, 1, 3, device=peer.device)
        signs[:, 0, 2] = torch.linalg.det(u.detach() @ vh.detach())
        rotation = (u * signs) @ vh
        return torch.autograd.grad(rotation.sum() + (target - source @ rotation.mT).sum(), inputs)

    return both_passes


def pose_loss(peer: Peer, samples: int) -> Work:
    poses = [torch.randn(samples, 7, device=peer.device, requires_grad=True) for _ in range(3)]
    labels = torch.randn(samples, 7, device=peer.device)
    return lambda: torch.autograd.grad(joint_loss(poses, labels), poses)


def milliseconds(work: Work, device: str, seconds: float) -> float:
    calls, start = 0, time.perf_counter()
    while calls == 0 or time.perf_counter() - start < seconds:
        # As in posegrad-bench, a GPU has ten calls in flight.
        for _ in range(10 if device == "cuda" else 1):
            work()
            calls += 1
        if device == "cuda":
            torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / calls


def main() -> None:
    name, peer_name, seconds, rounds = sys.argv[1:]
    device, kind, *shape, precision = name.split("/")
    peer = Peer(peer_name, device, precision)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = "TF32" in peer_name
    works: dict[str, Callable[[], Work]] = {
        "train": lambda: training(peer, shape[0], int(shape[1])),
        "infer": lambda: inference(peer, shape[0]),
        "procrustes": lambda: procrustes(peer, *map(int, shape[0].split("x"))),
        "joint_loss": lambda: pose_loss(peer, int(shape[0])),
    }
    work = works[kind]()
    for _ in range(2):
        milliseconds(work, device, 0)
    print(statistics.median(milliseconds(work, device, float(seconds)) for _ in range(int(rounds))))


if __name__ == "__main__":
    main()
