"""Times a PoseNet training step in posegrad and in PyTorch's fastest configurations, with peak host memory.

Each contender runs in a process of its own, one after the other, on the same cores. Needs torch.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

NETWORKS = {"full": (224, 1.0), "quarter": (64, 0.25)}
SECONDS = 1.0  # In each of the rounds, whose median counts.
ROUNDS = 5


def time_pytorch(options: argparse.Namespace) -> float:
    """Images a second: channels-last, with fused Adam, and the batch already on the device."""
    # Imported here, so that the parent stays small: a child's peak memory starts from its parent's.
    import torch

    from torch_posenet import PoseNet, joint_loss

    size, width = NETWORKS[options.network]
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    network = PoseNet(size, width).to(options.device)
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    mode = {"compiled": "default", "graphs": "reduce-overhead"}.get(options.worker)
    forward = torch.compile(network, mode=mode) if mode else network
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
    images = torch.randn(options.batch, size, size, 3, device=options.device).permute(0, 3, 1, 2)
    labels = 300 * torch.randn(options.batch, 7, device=options.device)

    def rate(seconds: float) -> float:
        steps, start = 0, time.perf_counter()
        while steps == 0 or time.perf_counter() - start < seconds:
            optimizer.zero_grad()
            with torch.autocast(options.device, torch.bfloat16, enabled=options.precision == "bf16"):
                poses = forward(images)
            torch.autograd.backward(joint_loss([pose.float() for pose in poses], labels))
            optimizer.step()
            steps += 1
        if options.device == "cuda":
            torch.cuda.synchronize()
        return float(steps * options.batch / (time.perf_counter() - start))

    for _ in range(3):
        rate(0)
    return statistics.median(rate(SECONDS) for _ in range(ROUNDS))


def measure(command: list[str]) -> tuple[str, float]:
    """A command's output, and its own peak resident memory in MiB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return output, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--program", type=Path, default=Path(__file__).parents[1] / "build" / "posegrad-bench"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--network", choices=NETWORKS, default="full")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--batch", type=int, choices=[32, 256], default=32, help="256 only on a GPU")
    parser.add_argument(
        "--modes", nargs="+", choices=["eager", "compiled", "graphs"], default=["eager", "compiled"]
    )
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(time_pytorch(options))
        return

    name = f"{options.device}/train/{options.network}/{options.batch}/{options.precision}"
    flags = {"filter": f"^{name}/", "format": "json", "min_time": SECONDS, "repetitions": ROUNDS}
    output, memory = measure(
        [str(options.program), *(f"--benchmark_{key}={value}" for key, value in flags.items())]
    )
    ours = next(
        row["images/s"] for row in json.loads(output)["benchmarks"] if row.get("aggregate_name") == "median"
    )
    print(f"{name}\n  {'posegrad':<18}{ours:9.1f} images/s {memory:7.0f} MiB", flush=True)
    for mode in options.modes:
        output, memory = measure([sys.executable, __file__, *sys.argv[1:], "--worker", mode])
        theirs = float(output)
        lead = f"posegrad is {ours / theirs:.2f}x"
        print(f"  PyTorch {mode:<10}{theirs:9.1f} images/s {memory:7.0f} MiB   {lead}", flush=True)


if __name__ == "__main__":
    main()
