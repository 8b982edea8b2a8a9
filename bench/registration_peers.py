"""Scores and times OpenCV, Open3D and small_gicp beside posegrad, on folders that have a pairs.csv.

Times run from decoded images to the pose. Needs numpy, opencv-python, open3d and small_gicp.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import open3d
import small_gicp

Array = Any
pipelines = open3d.pipelines.registration
THREADS = len(os.sched_getaffinity(0))
GATES = (0.4, 0.15, 0.05)
VOXEL = 0.025


@dataclass
class Frame:
    grey: Array
    depth: Array
    lens: Array  # The depth camera's fx, fy, cx, cy.
    color_lens: Array

    def lift(self, pixels: Array, z: Array) -> Array:
        return np.column_stack([(pixels - self.lens[2:]) / self.lens[:2] * z[:, None], z])

    def depth_at(self, pixels: Array) -> Array:
        """0 outside the image."""
        whole = np.rint(pixels).astype(int)
        kept = whole.clip(0, np.array(self.depth.shape[::-1]) - 1)
        return self.depth[kept[:, 1], kept[:, 0]] * (whole == kept).all(1)

    def points(self) -> Array:
        rows, columns = np.nonzero(self.depth[::2, ::2])
        return self.lift(2 * np.column_stack([columns, rows]), self.depth[2 * rows, 2 * columns])

    def unit(self) -> float:
        """Voxels and gates are finer at close range."""
        some = self.depth[::8, ::8]
        return min(1.0, float(np.median(some[some > 0])) / 1.5)


def as_cloud(points: Array) -> object:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def open3d_icp(target: Frame, source: Frame, pose: Array, gates: tuple[float, ...] = GATES) -> Array:
    unit = target.unit()
    clouds: list[Any] = [as_cloud(frame.points()) for frame in (source, target)]
    moving, fixed = (cloud.voxel_down_sample(VOXEL * unit) for cloud in clouds)
    fixed.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(3 * VOXEL * unit, 30))
    for gate in gates:
        to_plane, until = (
            pipelines.TransformationEstimationPointToPlane(),
            pipelines.ICPConvergenceCriteria(1e-5, 1e-5, 20),
        )
        pose = pipelines.registration_icp(moving, fixed, gate * unit, pose, to_plane, until).transformation
    return pose


def small_gicp_icp(target: Frame, source: Frame) -> Array:
    unit = target.unit()
    fixed, tree = small_gicp.preprocess_points(target.points(), VOXEL * unit, num_threads=THREADS)
    moving = small_gicp.voxelgrid_sampling(source.points(), VOXEL * unit, num_threads=THREADS)
    pose = np.eye(4)
    for gate in GATES:
        pose = small_gicp.align(
            fixed, moving, tree, pose, "PLANE_ICP", gate * unit, THREADS, 20
        ).T_target_source
    return pose


class Features:
    """Keypoints, Lowe's ratio test, RANSAC and ICP."""

    def __init__(self, name: str) -> None:
        self.detector = (
            cv2.ORB_create(2000) if name == "orb" else cv2.SIFT_create(2000, contrastThreshold=0.02)
        )
        self.matcher = cv2.BFMatcher(cv2.NORM_HAMMING if name == "orb" else cv2.NORM_L2)
        self.matches = np.zeros((0, 2, 3))  # The latest pair's: target, then source.

    def describe(self, frame: Frame) -> tuple[Array, Array]:
        keypoints, descriptors = self.detector.detectAndCompute(frame.grey, None)
        if descriptors is None:
            return np.zeros((0, 3)), None
        rays = (cv2.KeyPoint_convert(keypoints) - frame.color_lens[2:]) / frame.color_lens[:2]
        pixels = rays * frame.lens[:2] + frame.lens[2:]
        z = frame.depth_at(pixels)
        return frame.lift(pixels, z)[z > 0], descriptors[z > 0]

    def __call__(self, target: Frame, source: Frame) -> Array:
        (fixed, asking), (moving, answering) = self.describe(target), self.describe(source)
        found = self.matcher.knnMatch(asking, answering, k=2) if min(len(fixed), len(moving)) > 2 else []
        kept = [
            (best.trainIdx, best.queryIdx) for best, second in found if best.distance < 0.85 * second.distance
        ]
        self.matches = np.array([(fixed[j], moving[i]) for i, j in kept]).reshape(-1, 2, 3)
        pose = np.eye(4)
        if len(kept) > 2:
            pose = pipelines.registration_ransac_based_on_correspondence(
                as_cloud(moving),
                as_cloud(fixed),
                open3d.utility.Vector2iVector(kept),
                0.05 * target.unit(),
                checkers=[pipelines.CorrespondenceCheckerBasedOnEdgeLength(0.9)],
                criteria=pipelines.RANSACConvergenceCriteria(20000, 0.999),
            ).transformation
        return open3d_icp(target, source, pose, GATES[-1:])

    def errors(self, source: Frame, truth: Array) -> Array:
        """Of the latest matches whose target point the source sees, in a frame squeezed to 224 x 224."""
        expected = (self.matches[:, 0] - truth[:3, 3]) @ truth[:3, :3]
        wanted, found = (
            p[:, :2] / p[:, 2:] * source.lens[:2] + source.lens[2:] for p in (expected, self.matches[:, 1])
        )
        visible = abs(source.depth_at(wanted) - expected[:, 2]) < 0.01 + 0.04 * expected[:, 2]
        return np.linalg.norm((wanted - found) * 224 / source.depth.shape[::-1], axis=1)[visible]


def load(folder: Path, row: dict[str, str], side: str) -> Frame:
    camera = json.loads((folder / "camera.json").read_text())
    units = cv2.imread(str(folder / row[f"{side}_depth"]), cv2.IMREAD_UNCHANGED)
    depth = (units * (units != 65535)).astype(np.float32) / camera["depth_units_per_metre"]
    grey = cv2.imread(str(folder / row[f"{side}_color"]), cv2.IMREAD_GRAYSCALE)
    return Frame(grey, depth, np.array(camera["depth_intrinsics"]), np.array(camera["color_intrinsics"]))


def degrees_of(rotation: Array) -> float:
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1))))


def score(
    method: Callable[[Frame, Frame], Array], folder: Path, errors: dict[int, list[Array]]
) -> tuple[int, float]:
    """The pairs within 5 degrees and 10 cm, and the median milliseconds. Adds to `errors`, by rotation."""
    open3d.utility.random.seed(0)
    aligned, times = 0, []
    for row in csv.DictReader((folder / "pairs.csv").read_text().splitlines()):
        if float(row["overlap"]) < 0.1:
            continue
        target, source = load(folder, row, "target"), load(folder, row, "source")
        truth = np.array([[float(row[f"t{i}{j}"]) for j in range(4)] for i in range(3)])
        start = time.perf_counter()
        pose = np.asarray(method(target, source))
        times.append(1e3 * (time.perf_counter() - start))
        aligned += int(
            degrees_of(pose[:3, :3].T @ truth[:, :3]) <= 5
            and np.linalg.norm(pose[:3, 3] - truth[:, 3]) <= 0.1
        )
        if isinstance(method, Features) and len(misses := method.errors(source, truth)):
            errors[10 * min(max(round(degrees_of(truth[:, :3]) / 10), 1), 4)].append(
                (misses.mean(), np.median(misses))
            )
    return aligned, statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "posegrad")
    options = parser.parse_args()
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    methods: dict[str, Callable[[Frame, Frame], Array]] = {
        "ORB + ICP": Features("orb"),
        "SIFT + ICP": Features("sift"),
        "Open3D ICP": lambda target, source: open3d_icp(target, source, np.eye(4)),
        "small_gicp ICP": small_gicp_icp,
    }
    errors: dict[str, dict[int, list[Array]]] = defaultdict(lambda: defaultdict(list))
    for folder in options.folders:
        command = [
            options.program,
            "eval-pairs",
            folder,
            "--methods",
            "register,icp-plane",
            "--json",
            "--device",
            "cpu",
        ]
        ours = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        rows = {
            f"posegrad {name}": (row["aligned"], row["median_ms"]) for name, row in ours["methods"].items()
        }
        rows |= {name: score(method, folder, errors[name]) for name, method in methods.items()}
        print(f"{folder}: {ours['pairs']} pairs")
        for name, (aligned, milliseconds) in rows.items():
            print(f"  {name:<20}{aligned:4} aligned{milliseconds:8.1f} ms", flush=True)
    for name, bins in errors.items():
        for degrees, pairs in sorted(bins.items()):
            print(
                "{}, near {} degrees: match error {:.1f} px mean, {:.1f} px median".format(
                    name, degrees, *np.mean(pairs, 0)
                )
            )


if __name__ == "__main__":
    main()
