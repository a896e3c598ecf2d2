"""Simple motions and surfaces for the tests of scenes."""

import json

import numpy as np

from kinelm.records import Motion


def glide(seconds=6.0, speed=1.0, turning=0.3, start=(0.0, 0.0)):
    """A T-pose that travels along an arc, facing the way it goes."""
    time = np.arange(int(seconds * 30) + 1) / 30
    heading = turning * time
    steps = np.stack([np.cos(heading), np.sin(heading), 0 * time], 1) * speed / 30
    rotations = np.zeros((len(time), 23, 4), np.float32)
    rotations[..., 3] = 1
    rotations[:, 0, 2], rotations[:, 0, 3] = np.sin(heading / 2), np.cos(heading / 2)
    return Motion(time, steps.cumsum(0) + np.array([*start, 0.93]), rotations)


def grid(x, y, z, step=0.05):
    """Points that fill a block. Each axis is one number or a range."""
    axes = [np.arange(a[0], a[1] + 1e-9, step) if isinstance(a, tuple) else [a] for a in (x, y, z)]
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 3).astype(float)


def nymeria_clips(real_data):
    """Folder, past joints, cloud and clearance labels of each recorded clip."""
    for folder in sorted((real_data / "nymeria-clips/clips").iterdir()):
        body = (folder / "scene.ply").read_bytes().partition(b"end_header\n")[2]
        labels = folder / "clearance.json"
        yield (
            folder,
            np.load(folder / "motion.npz")["past"].astype(float),
            np.frombuffer(body, "<f4").reshape(-1, 3).astype(float),
            json.loads(labels.read_bytes()) if labels.exists() else {},
        )
