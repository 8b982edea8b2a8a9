"""Checks posegrad's files against the tools that read them, and its ResNet-18 against timm's.

Needs numpy, onnxruntime, pillow, safetensors, tensorboard, timm and torch.
It downloads timm/resnet18.a1_in1k.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnxruntime
import safetensors.numpy
import timm
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

Array = Any
SIZE = 64
TETRAHEDRON = "v 0 0 0\nv 90 0 0\nv 0 60 0\nv 0 0 40\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n"


def pose_of(outputs: Array, coding: dict[str, Any]) -> Array:
    """camera_from_world, as docs/formats.md says to read a head's outputs."""
    guesses = len(coding["anchors"])
    columns = {"quaternion": 4, "9d": 9}[coding["rotation"]]
    best = int(outputs[-guesses:].argmax()) if guesses > 1 else 0
    numbers = outputs[3 * guesses + columns * best :][:columns].astype(float)
    if columns == 4:
        w, x, y, z = numbers / np.linalg.norm(numbers)
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        world_from_camera = np.eye(3) + 2 * w * cross + 2 * cross @ cross
    else:
        u, _, vt = np.linalg.svd(numbers.reshape(3, 3))
        world_from_camera = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
    rotation = world_from_camera.T
    place = outputs[3 * best :][:3] * coding["unit"] + np.array(coding["offset"])
    origin = np.array(coding["origin"])
    translation = (
        -rotation @ (origin + place) if coding["translation_in_world"] else place - rotation @ origin
    )
    return np.column_stack([rotation, translation])


class Checks:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder, self.failures = program, folder, 0
        (folder / "part.obj").write_text(TETRAHEDRON)
        self.run(
            "render", "--mesh", folder / "part.obj", "--out", folder / "data", "--size", SIZE, "--views", 40
        )

    def run(self, *words: object) -> dict[str, Any]:
        command = [str(word) for word in (self.program, *words, "--json", "--device", "cpu")]
        done = subprocess.run(command, capture_output=True, check=False)
        if (words[0], done.returncode) != ("predict", 1):  # A barely trained model's poses are not `ok`.
            done.check_returncode()
        return json.loads(done.stdout)

    def report(self, what: str, found: Array, expected: Array, tolerance: float) -> None:
        error = np.abs(np.subtract(found, expected)).max() / np.abs(expected).max()
        self.failures += not error <= tolerance
        print(f"{'ok' if error <= tolerance else 'FAILED':<8}{what:<60}{error:.1e}")

    def train(self, name: str, *options: object) -> Path:
        run = self.folder / name
        self.run(
            "train",
            "--data",
            self.folder / "data",
            "--out",
            run,
            "--size",
            SIZE,
            "--batch",
            4,
            "--no-crop",
            *options,
        )
        return run

    def onnx(self, run: Path) -> None:
        self.run("export", run, "--onnx", run / "model.onnx")
        session = onnxruntime.InferenceSession(str(run / "model.onnx"))
        coding = json.loads(session.get_modelmeta().custom_metadata_map["card"])["coding"]
        files = sorted(self.folder.glob("data/train/*/rgb/*.png"))[:3]
        images = np.stack([np.asarray(Image.open(file), np.float32) / 255 for file in files]).transpose(
            0, 3, 1, 2
        )
        theirs = [pose_of(row, coding) for row in session.run(None, {"image": images})[0]]
        ours = [pose["T_camera_from_world"][:3] for pose in self.run("predict", run, *files)["poses"]]
        self.report(f"ONNX Runtime's poses, {run.name}", theirs, ours, 1e-4)

    def logs(self, run: Path) -> None:
        """After a resume, which repeats no step."""
        self.run("train", "--out", run, "--resume", "--steps", 40)
        rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        events = EventAccumulator(str(run)).Reload().Scalars("loss")
        self.report(
            "TensorBoard's losses",
            [(e.step, e.value) for e in events],
            [(row["step"], row["loss"]) for row in rows],
            1e-6,
        )
        model, checkpoint = (
            safetensors.numpy.load_file(run / f"{name}.safetensors") for name in ("model", "checkpoint")
        )
        self.report("safetensors' model and checkpoint", model["conv1.weight"], checkpoint["conv1.weight"], 0)

    def resnet(self) -> Path:
        """One step that changes no weight, with batch norm training in both."""
        weights = huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
        run = self.train("resnet18", "--pretrained", weights, "--steps", 1, "--lr", 1e-30, "--no-augment")
        self.run("inspect", run, "--dump", "layer4.1/relu")
        ours = np.load(next(file for file in (run / "tensors").iterdir() if "gradient" not in file.name))
        images = safetensors.numpy.load_file(run / "checkpoint.safetensors")["batch.images"] / np.float32(255)
        network = timm.create_model("resnet18.a1_in1k", pretrained=True).train()
        mean, deviation = (np.array(network.pretrained_cfg[key], np.float32) for key in ("mean", "std"))
        theirs = network.forward_features(torch.tensor((images - mean) / deviation).permute(0, 3, 1, 2))
        self.report("timm's last activations", ours, theirs.permute(0, 2, 3, 1).detach().numpy(), 1e-3)
        return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "posegrad")
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(parser.parse_args().program, Path(folder))
        joint = checks.train("joint", "--steps", 20)
        paper = checks.train(
            "paper", "--steps", 20, "--recipe", "paper", "--width", 0.25, "--separate-branches"
        )
        for run in (joint, paper, checks.resnet()):
            checks.onnx(run)
        checks.logs(joint)
        sys.exit(checks.failures > 0)


if __name__ == "__main__":
    main()
