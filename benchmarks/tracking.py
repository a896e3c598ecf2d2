"""Tracking and forecast error of a model on BVH trials, against each file's own 13 joints, in the world frame.

python benchmarks/tracking.py CMU_FOLDER [--split val] [--model DIR] [--out FILE]

The folder holds the BVH files, loose or archived, and an index.csv with `trial` and `split`.
"""

import argparse
import contextlib
import copy
import io
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from reporting import finish

import kinelm
from kinelm.cli import main as kinelm_command
from kinelm.data.importers.sources import members
from kinelm.geometry import kinematics, pose_features
from kinelm.geometry.placement import Body
from kinelm.geometry.rotations import from_quaternions, heading, turn
from kinelm.geometry.skeleton import COMMON, TRACKED
from kinelm.io.bvh import read_bvh_recording
from kinelm.io.tracking import write_tracking
from kinelm.metrics.functional.physics import foot_skating, jitter
from kinelm.training.evaluation import fingerprint


def recordings(folder, splits):
    index = pd.read_csv(folder / "index.csv", dtype=str).set_index("trial")["split"]
    with tempfile.TemporaryDirectory() as scratch:
        for place, read in members(folder, (".bvh",)):
            if index[place.stem] in splits:
                (path := Path(scratch, "trial.bvh")).write_bytes(read())
                yield index[place.stem], read_bvh_recording(path)


def facing(tracking):
    return heading(from_quaternions(torch.from_numpy(tracking.rotations[:, 0])))[:, None]


def millimetres(a, b):
    return 1000 * np.linalg.norm(a - b, axis=-1).mean(-1)


def reconstruction(tokenizer, motion):
    """Per-frame errors of five-second pieces, each started at its true place: pelvis aligned, and in the world."""
    slow = motion.sample(np.arange(motion.time[0], motion.time[-1], 0.1))
    offsets = torch.tensor(slow.offsets).float()[None]
    for start in range(0, len(slow.time) - 3, 52):
        part = slice(start, start + min(52, (len(slow.time) - start) // 4 * 4))
        root, local = (
            torch.tensor(slow.root[part]).float()[None],
            from_quaternions(torch.tensor(slow.rotations[part]))[None],
        )
        features = tokenizer.decode(tokenizer.encode(pose_features.encode(root, local)))
        world = Body(*pose_features.decode(features, root[:, 0], heading(local[:, 0, 0])), offsets).joints()[
            0
        ]
        shape = kinematics.positions(kinematics.to_world(pose_features.posture(features)), offsets)
        aligned = turn(shape, heading(local[:, :, 0])[..., None])[0] + root[0, :, None]
        yield [
            millimetres(joints[:, COMMON].numpy(), slow.joints[part][:, COMMON])
            for joints in (aligned, world)
        ]


def through_run(trackings, model, modes):
    """The `motion.npz` that `kinelm run` writes for each recording, given as a tracking CSV."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        paths = [Path(scratch, f"{number}.csv") for number in range(len(trackings))]
        for tracking, path in zip(trackings, paths, strict=True):
            write_tracking(tracking, path)
        options = [
            f"--out={scratch}/out",
            f"--modes={modes}",
            "--floor=0",
            *[f"--model={model}"] * bool(model),
        ]
        assert len(paths) > 1 and kinelm_command(["run", *map(str, paths), *options]) == 0
        return [dict(np.load(Path(scratch, "out", path.stem, "motion.npz"))) for path in paths]


def forecasts(tracking, joints):
    """Every two seconds: the last six of tracking, what followed, and hold, damped and constant velocity."""
    rate = round(1 / np.diff(tracking.time).mean())
    step, seconds = rate // 10, np.arange(1, 51)[:, None, None] / 10
    for now in range(5 * rate, len(joints) - 5 * rate, 2 * rate):
        recent = slice(max(now - 6 * rate, 0), now + 1)
        observed = replace(
            tracking, **{name: getattr(tracking, name)[recent] for name in ("time", "positions", "rotations")}
        )
        velocity = (joints[now] - joints[now - 5 * step]).mean(0) * 2 * (1, 1, 0)
        simple = [joints[now] + velocity * gone for gone in (0 * seconds, 1 - np.exp(-seconds), seconds)]
        yield observed, joints[now + step : now + 5 * rate + 1 : step], simple


def plausibility(found, name, joints):
    slow = torch.tensor(joints)[None]
    every = torch.ones(slow.shape[:2], dtype=torch.bool)
    found[f"skating{name}_mm_per_s"] += [1000 * foot_skating(slow, every).item()] * slow.shape[1]
    found[f"jitter{name}_m_per_s3"] += [jitter(slow, every).item()] * slow.shape[1]


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="val", choices=("val", "test"))
    parser.add_argument("--model")
    parser.add_argument("--out")
    options = parser.parse_args()
    model, scored, poses = kinelm.load(options.model), [], []
    # Futures and texts play no part in the tracking errors, and one sample is quicker than many.
    model.candidates = model.sentences = 0
    unrefined = copy.deepcopy(model)
    unrefined.refiner = None
    for split, recording in recordings(options.folder, ("train", options.split)):
        if split == options.split:
            scored.append(recording)
        else:
            from_head = recording.joints - recording.tracking.positions[:, :1]
            poses.append(turn(torch.from_numpy(from_head), -facing(recording.tracking))[::3])
    mean_pose, found = torch.cat(poses).mean(0), defaultdict(list)

    results = through_run([recording.tracking for recording in scored], options.model, modes=1)
    for (motion, tracking, joints), result in zip(scored, results, strict=True):
        hung = turn(mean_pose, facing(tracking)).numpy() + tracking.positions[:, :1]
        found["mean_pose_mm"] += list(millimetres(hung, joints))
        found["tracking_mm"] += list(millimetres(result["joints"][:, COMMON], joints))
        found["head_and_wrists_mm"] += list(millimetres(result["joints"][:, TRACKED], tracking.positions))
        no_wrist_rotations = replace(tracking, rotations=tracking.rotations * [[1], [np.nan], [np.nan]])
        for name, method, measured in (
            ("without_refiner_mm", unrefined, tracking),
            ("without_wrist_rotations_mm", model, no_wrist_rotations),
        ):
            body = method.predict(measured, modes=1).motion
            found[name] += list(millimetres(body.joints[:, COMMON], joints))
        step = round(0.1 / np.diff(motion.time).mean())
        plausibility(found, "", result["joints"][::step])
        plausibility(found, "_capture", motion.joints[::step])
        for aligned, world in reconstruction(model.tokenizer, motion):
            found["tokenizer_pelvis_aligned_mm"] += list(aligned)
            found["tokenizer_world_mm"] += list(world)

    windows = [window for _, tracking, joints in scored for window in forecasts(tracking, joints)]
    results = through_run([observed for observed, _, _ in windows], options.model, modes=3)
    for (_, truth, simple), result in zip(windows, results, strict=True):
        for name, futures in (("", result["future_joints"][:, :, COMMON]), ("_simple", simple)):
            found[f"forecast{name}_mm"].append(min(millimetres(future, truth).mean() for future in futures))
        for future in result["future_joints"]:
            plausibility(found, "_futures", future)

    counts = {
        "trials": len(scored),
        "frames": len(found["tracking_mm"]),
        "forecasts": len(found["forecast_mm"]),
    }
    about = {"split": options.split, "protocol": "world", "model": fingerprint(model), **counts}
    finish(about | {name: float(np.mean(values)) for name, values in found.items()}, options.out)


if __name__ == "__main__":
    main()
