"""The body and the three devices of a sequence, on the timecode and in the Aria world."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import RigidTransform

from kinelm.data.corpus import RATE
from kinelm.data.importers.nymeria.alignment import aligned_motion, rigid, solve_mount, worn_on
from kinelm.data.importers.nymeria.clocks import device_timecode
from kinelm.data.importers.nymeria.settings import Settings
from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import HEAD, PARENTS, TRACKED
from kinelm.io import aria
from kinelm.io.nymeria.body import read_xsens
from kinelm.io.poses import Poses
from kinelm.records import Motion, Tracking
from kinelm.records.sampling import interpolate, neighbours
from kinelm.records.tracking import LONGEST_BRIDGE

BODY = Path("body", "xdata.npz")
HEAD_FOLDER, *WRIST_FOLDERS = "recording_head", "recording_lwrist", "recording_rwrist"
SLAM = Path("mps", "slam")
#: Seconds of motion that are worth a clip.
SHORTEST = 2.0


@dataclass(frozen=True, eq=False)
class Recording:
    """Heights are still those of the Aria world, whose zero is not the floor.

    Attributes:
        glasses: The head device's poses at their full rate, on the timecode.
        head_clock: The head device's own seconds for each of those.
        body_span: The timecode of the first and last Xsens frames.
    """

    motion: Motion
    tracking: Tracking
    glasses: Poses
    head_clock: np.ndarray
    body_span: tuple[float, float]

    def timecode(self, head_seconds: float) -> float:
        """A time of narration or video on the timecode. The offset holds beyond the trajectory's ends."""
        row = min(int(np.searchsorted(self.head_clock, head_seconds)), len(self.head_clock) - 1)
        return float(head_seconds + self.glasses.time[row] - self.head_clock[row])


def read_recording(folder: Path, settings: Settings, notes: list[str]) -> Recording:
    body = read_xsens(folder / BODY)
    glasses, head_clock, world = _device(folder / HEAD_FOLDER, body, HEAD, notes)
    time = np.arange(body.time[0], body.time[-1], 1 / RATE)
    runs = np.split(time, np.flatnonzero(np.diff(_covered(glasses, time))) + 1)
    time = max((run for run in runs if _covered(glasses, run[:1])[0]), key=len, default=time[:0])
    if len(time) < SHORTEST * RATE:
        raise KineLMError(
            f"{folder}: the glasses cover timecode {glasses.time[0]:.1f} to {glasses.time[-1]:.1f} s and the "
            f"body {body.time[0]:.1f} to {body.time[-1]:.1f} s, with under {SHORTEST:g} s unbroken in common."
        )
    if (lost := body.time[-1] - body.time[0] - len(time) / RATE) > SHORTEST:
        notes.append(f"{lost:.0f} s of the body lie outside the longest unbroken run of the glasses.")

    kept = Poses(time, *interpolate(body.time, time, body.positions, body.quaternions))
    world_device, xsens_head = (
        poses_at(glasses, time),
        rigid(kept.positions[:, HEAD], kept.quaternions[:, HEAD]),
    )
    world_head = world_device * solve_mount(world_device, xsens_head, folder)
    motion = aligned_motion(kept, world_head, folder / BODY)
    positions, rotations = np.full((len(time), 3, 3), np.nan), np.full((len(time), 3, 4), np.nan)
    positions[:, 0], rotations[:, 0] = world_head.translation, world_head.rotation.as_quat()

    world_xsens = world_head * xsens_head.inv()
    for point, name in enumerate(WRIST_FOLDERS, 1):
        wrist, forearm = TRACKED[point], PARENTS[TRACKED[point]]
        with settings.optional("wrists", notes):
            band, _, band_world = _device(folder / name, body, forearm, notes)
            if band_world != world:
                raise KineLMError(f"{folder / name}: its graph_uid is not the head's, so its world differs.")
            if (seen := _covered(band, time)).mean() < 0.5:
                raise KineLMError(f"{folder / name}: covers only {seen.mean():.0%} of the motion.")
            # A band turns with the forearm, which in the T-pose has the wrist's axes.
            joint = world_xsens[seen] * rigid(kept.positions[seen, wrist], kept.quaternions[seen, forearm])
            worn = worn_on(poses_at(band, time[seen]), joint, folder / name)
            positions[seen, point], rotations[seen, point] = worn.translation, worn.rotation.as_quat()
            if seen.mean() < 0.95:
                notes.append(f"{name} covers {seen.mean():.0%} of the motion.")
    tracking = Tracking(time, positions, rotations, name=folder.name)
    return Recording(motion, tracking, glasses, head_clock, (body.time[0], body.time[-1]))


def poses_at(device: Poses, time: np.ndarray) -> RigidTransform:
    positions, quaternions = interpolate(device.time, time, device.positions, device.quaternions[:, None])
    return rigid(positions, quaternions[:, 0])


def _device(folder: Path, body: Poses, segment: int, notes: list[str]) -> tuple[Poses, np.ndarray, int]:
    """A device's poses on the timecode, its own clock, and its world."""
    poses, world = aria.read_trajectory(folder / SLAM / aria.TRAJECTORY)
    worn = Poses(body.time, body.positions[:, segment], body.quaternions[:, segment])
    return poses._replace(time=device_timecode(folder, poses, worn, notes)), poses.time, world


def _covered(device: Poses, time: np.ndarray) -> np.ndarray:
    before, after, _ = neighbours(device.time, time)
    inside = (time >= device.time[0]) & (time <= device.time[-1])
    return inside & (device.time[after] - device.time[before] <= LONGEST_BRIDGE)
