"""Headset logs of a generated walk, written from each engine's own definitions."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from kinelm.io.tracking.write import HEADER
from kinelm.records import Tracking

#: Where each engine puts the wearer's forward, left and up, as columns.
ENGINES = {
    "native": np.eye(3),
    "openxr": np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]]).T,
    "unity": np.array([[0, 0, 1], [-1, 0, 0], [0, 1, 0]]).T,
    "unreal": np.array([[1, 0, 0], [0, -1, 0], [0, 0, 1]]).T,
}


def walk(heading=0.7, seconds=3.0, rate=30):
    """Someone who walks on a curve with both forearms held forward, thumbs up."""
    time = np.arange(int(seconds * rate)) / rate
    head = Rotation.from_rotvec(np.outer(heading + 0.3 * time, [0, 0, 1]))
    path = head.apply([1.0, 0, 0]).cumsum(0) / rate + np.outer(1.55 + 0.01 * np.sin(9 * time), [0, 0, 1])
    positions = [path, path + head.apply([0.26, 0.2, -0.45]), path + head.apply([0.26, -0.2, -0.45])]
    left = Rotation.from_matrix(np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]).T)
    right = Rotation.from_matrix(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]).T)
    rotations = [rotation.as_quat() for rotation in (head, head * left, head * right)]
    return Tracking(time, np.stack(positions, 1), np.stack(rotations, 1))


def table(tracking):
    poses = np.concatenate([tracking.positions, tracking.rotations], -1).reshape(len(tracking.time), -1)
    return pd.DataFrame(np.column_stack([tracking.time, poses]), columns=HEADER)


def engine_log(tracking, engine):
    """A headset between the eyes, and controllers in the fists: pointers for Unity, else grips."""
    if engine == "native":
        return table(tracking)
    head, axes = Rotation.from_quat(tracking.rotations[:, 0]), ENGINES[engine]
    thumb = 0.03 if engine == "unity" else 0
    reach = 0.10 if engine == "unity" else 0.075
    offsets = [[0.10, 0, 0.08], [reach, -0.03, thumb], [reach, 0.03, thumb]]
    positions = tracking.positions + np.stack([head.apply(offset) for offset in offsets], 1)
    held = head * Rotation.from_euler("y", 0 if engine == "unity" else -60, degrees=True)
    turns = [Rotation.from_matrix(axes @ turn.as_matrix() @ axes.T).as_quat() for turn in (head, held, held)]
    scale = 100 if engine == "unreal" else 1
    return table(Tracking(tracking.time, scale * positions @ axes.T, np.stack(turns, 1)))


def assert_same(found, wanted, metres=1e-5):
    np.testing.assert_allclose(found.time, wanted.time, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.positions, wanted.positions, atol=metres, rtol=0)
    alike = np.abs((found.rotations * wanted.rotations).sum(-1))
    np.testing.assert_allclose(alike, np.linalg.norm(wanted.rotations, axis=-1), atol=1e-6)
