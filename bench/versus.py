"""Times posegrad beside its Python peers, with peak host memory, as a table and as JSON.

Each contender runs in a process of its own, one after the other, on the same cores. Needs torch, and for
inference on the CPU onnx and onnxruntime.
"""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

SECONDS = 0.7  # In each of the rounds, whose median counts.
ROUNDS = 3


def contests(device: str) -> dict[str, list[str]]:
    """For each of posegrad-bench's benchmarks, the peers that torch_peers.py has."""
    gpu = device == "cuda"
    torch = ["captured", "eager", "compiled", "graphs"] if gpu else ["eager", "compiled"]

    def also(peers: list[str], variant: str) -> list[str]:
        return [*peers, *(f"{peer} {variant}" for peer in peers)]

    found = {}
    for precision in ("bf16", "fp32"):
        # PyTorch's own default for fp32 convolutions is TF32.
        full = also(also(torch, "TF32") if gpu and precision == "fp32" else torch, "without LRN")
        for batch in (32, 256) if gpu else (32,):
            found[f"train/full/{batch}/{precision}"] = full
        if gpu:
            found[f"infer/full/1/{precision}"] = full
        for work in ("quarter/32", "coordinates/16", "coordinates96/16", "dense/8", "heatmap/32"):
            found[f"train/{work}/{precision}"] = torch
    if gpu:
        found["train/full_tf32/32/fp32"] = [peer for peer in full if "TF32" in peer]
    else:
        found["infer/full/1/fp32"] = ["eager", *also(["onnxruntime"], "without LRN")]
    for work in (
        "procrustes/32x512",
        "procrustes/4096x64",
        "procrustes/32x65536",
        "joint_loss/32",
        "joint_loss/4096",
    ):
        found[f"{work}/fp32"] = ["eager"]
    return found


def measure(command: list[str]) -> tuple[str, float]:
    """A command's output, and its own peak resident memory in MiB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return output, usage.ru_maxrss / 1024


def time_posegrad(program: Path, name: str) -> tuple[float, float]:
    flags = {"filter": f"^{name}/", "format": "json", "min_time": SECONDS, "repetitions": ROUNDS}
    output, memory = measure([str(program), *(f"--benchmark_{key}={value}" for key, value in flags.items())])
    rows = json.loads(output)["benchmarks"]
    return next(row["real_time"] for row in rows if row.get("aggregate_name") == "median"), memory


@functools.cache
def time_peer(name: str, peer: str) -> tuple[float, float]:
    worker = Path(__file__).with_name("torch_peers.py")
    output, memory = measure([sys.executable, str(worker), name, peer, str(SECONDS), str(ROUNDS)])
    return float(output.split()[-1]), memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--program", type=Path, default=Path(__file__).parents[1] / "build" / "posegrad-bench"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default="", help="a regular expression for the benchmarks' names")
    parser.add_argument("--peers", default="", help="the same for the peers' names")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()

    rows = []
    for work, peers in contests(options.device).items():
        name = f"{options.device}/{work}"
        if not re.search(options.filter, name):
            continue
        ours, memory = time_posegrad(options.program, name)
        rows.append({"name": name, "who": "posegrad", "ms": ours, "MiB": memory})
        print(f"{name}\n  {'posegrad':<28}{ours:10.3f} ms{memory:7.0f} MiB", flush=True)
        for peer in filter(re.compile(options.peers).search, peers):
            theirs, memory = time_peer(name.replace("_tf32", ""), peer)
            rows.append({"name": name, "who": peer, "ms": theirs, "MiB": memory, "lead": theirs / ours})
            print(
                f"  {peer:<28}{theirs:10.3f} ms{memory:7.0f} MiB   posegrad is {theirs / ours:.2f}x",
                flush=True,
            )
    if not rows:
        sys.exit(f"no benchmark matches {options.filter}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
