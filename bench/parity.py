"""Checks that PyTorch gives posegrad's loss and gradients for the full PoseNet.

Both start from the same weights and batch. Needs torch, numpy and safetensors.
Exits with 1 if the largest relative error is past the tolerance.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from torch_posenet import PoseNet, joint_loss

TOLERANCES = {"fp64": 1e-9, "fp32": 1e-4}
TETRAHEDRON = "v -40 -30 -20\nv 50 -20 -20\nv 0 45 -10\nv 5 0 40\nf 1 2 3\nf 1 2 4\nf 2 3 4\nf 1 3 4\n"


def posegrad(program: Path, *arguments: object) -> dict[str, Any]:
    command = [str(program), *map(str, arguments), "--json"]
    answer: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return answer


def in_torch_layout(network: PoseNet, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Ours are [height, width, in, out] or [in, out], with a module's three sibling convolutions in one."""
    converted: dict[str, Tensor] = {}
    for name, tensor in tensors.items():
        turned = tensor.permute(3, 2, 0, 1) if tensor.ndim == 4 else tensor.t()
        siblings = [name.replace("siblings", part) for part in ("reduce3", "reduce5", "one")]
        names = siblings if "siblings" in name else [name]
        sizes = [len(network.get_parameter(part)) for part in names]
        converted.update(zip(names, turned.split(sizes), strict=True))
    return converted


def errors_in(precision: str, program: Path, run: Path, device: str) -> dict[str, float]:
    """The relative error of the loss, and of each parameter's gradient."""
    dumps = ("--dump", ".weight", "--dump", ".bias", "--out", run / precision)
    found = posegrad(program, "inspect", run, "--precision", precision, "--device", device, *dumps)
    checkpoint = load_file(run / "checkpoint.safetensors")
    stored = load_file(run / "model.safetensors")
    weights = {name: tensor for name, tensor in stored.items() if not name.startswith("posegrad.")}
    gradients = {
        name: torch.from_numpy(np.load(run / precision / f"{name}.parameter_gradient.npy"))
        for name in weights
    }

    dtype = torch.float64 if precision == "fp64" else torch.float32
    network = PoseNet(dropout=False).to(dtype)
    network.load_state_dict(in_torch_layout(network, weights))
    gain, offset = checkpoint["batch.warps"][0, 9:].to(dtype)
    images = checkpoint["batch.images"].to(dtype).permute(0, 3, 1, 2) * gain + offset
    loss = joint_loss(network(images), checkpoint["batch.labels"].to(dtype))
    expected = torch.autograd.grad(loss, list(network.parameters()))

    ours = in_torch_layout(network, gradients)
    errors = {"loss": abs(sum(found["terms"]) / loss.item() - 1)}
    for (name, _), gradient in zip(network.named_parameters(), expected, strict=True):
        errors[name] = ((ours[name] - gradient).norm() / gradient.norm()).nan_to_num(np.inf).item()
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "posegrad")
    parser.add_argument("--data", type=Path, help="a data set; renders of a tetrahedron unless given")
    parser.add_argument("--device", default="auto", help="posegrad's; PyTorch uses the CPU")
    parser.add_argument("--precision", choices=TOLERANCES, default="fp64")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = options.data or folder / "data"
        if options.data is None:
            (folder / "part.obj").write_text(TETRAHEDRON)
            posegrad(options.program, "render", "--mesh", folder / "part.obj", "--views", 10, "--out", data)
        # A few steps first, so that the biases are not zero. Dropout's masks are each program's own.
        recipe = ["--recipe", "paper", "--no-dropout", "--steps", "3", "--batch", "2", "--inspect-every", "0"]
        posegrad(options.program, "train", "--data", data, "--out", folder / "run", *recipe)
        errors = errors_in(options.precision, options.program, folder / "run", options.device)

    worst = max(errors, key=errors.__getitem__)
    passed = errors[worst] < TOLERANCES[options.precision]
    verdict = "passed" if passed else "FAILED"
    print(
        f"{verdict} in {options.precision}: the loss is off by {errors['loss']:.1e}, "
        f"and the worst of {len(errors) - 1} gradients by {errors[worst]:.1e} ({worst})"
    )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
