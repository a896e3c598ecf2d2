"""Small raw Nymeria folders, generated to the published format from any motion.

The suit, the glasses and both wristbands each get their own clock and mount, and the suit's world drifts.
"""

import csv
import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import RigidTransform, Rotation

from kinelm.geometry import skeleton
from kinelm.records import Motion

#: Timecode minus device time in Aria's sample VRS, and a device time shortly before its four RGB frames.
VRS_OFFSET, VRS_START = 69887.424738312 - 280.5916936, 278.0
#: The Aria world's height of the floor.
FLOOR = -1.4
SCRIPTS = ("S7-Cooking", "S10-Housekeeping")
SENTENCES = ("C walks forward, then turns.", "C strolls across the room.", "C steps ahead, looking around.")
# The glasses' X is down, and their Z points 38 degrees to the left of straight ahead.
_GLASSES = Rotation.from_euler("yz", [90, 38], degrees=True)
_RGB = Rotation.from_euler("x", 38, degrees=True)


@dataclass
class Built:
    """A sequence and its truth: `motion` starts at time zero and has its floor at z = 0."""

    folder: Path
    motion: Motion
    points: np.ndarray


def stroll(seconds=12.0, seed=0):
    """A generated walk along a curve, with swinging limbs."""
    time, rng = np.arange(round(seconds * 30) + 1) / 30, np.random.default_rng(seed)
    heading = rng.uniform(0, 6) + 0.35 * time
    angles = np.zeros((len(time), 23, 3))
    angles[:, 0, 2] = heading
    swing = 0.35 * np.sin(5.5 * time)
    angles[:, 8, 0], angles[:, 12, 0] = 1.2, -1.2
    angles[:, 8, 1], angles[:, 12, 1], angles[:, 15, 1], angles[:, 19, 1] = swing, -swing, -swing, swing
    velocity = 0.7 * np.column_stack([np.cos(heading), np.sin(heading), 0 * time])
    root = velocity.cumsum(0) / 30
    root[:, 2] = 0.02 + 0.88 * np.cos(swing)
    rotations = Rotation.from_euler("xyz", angles.reshape(-1, 3)).as_quat().reshape(-1, 23, 4)
    return Motion(time, root, rotations.astype(np.float32))


def build_nymeria(root, motions=None, real=None, **options):
    """A sequence for each motion, at its own location. The default ten give 8 train, 1 val and 1 test."""
    motions = motions or [stroll(seed=seed) for seed in range(10)]
    return [
        build_sequence(root, motion, number, real=real, **options) for number, motion in enumerate(motions)
    ]


def build_sequence(root, motion, number=0, real=None, vrs=False, rate=100, video=True, point_count=6000):
    """Write one sequence of at least 6 s. The head and forearms get glances that make each moment unique.

    Args:
        real: The aria-sample folder, whose calibration is then used.
        vrs: Also use its VRS file, for every clock and the RGB frames. That needs projectaria-tools.
        rate: Rows per second of each trajectory. Real ones have 1,000.
    """
    folder, rng = Path(root, f"20230101_s0_made_up_act{number}_{number:06x}"), np.random.default_rng(number)
    motion = _with_glances(replace(motion, time=motion.time - motion.time[0]), rng)
    duration, slam = motion.time[-1], folder / "recording_head/mps/slam"
    starts = dict(head=VRS_START, lwrist=VRS_START if vrs else 911.3, rwrist=VRS_START if vrs else 45.7)
    metadata = dict(fake_name="made_up", location=f"Loc_{number:02}", script=SCRIPTS[number % 2], pt2=None)
    _place(folder / "metadata.json").write_text(json.dumps(metadata | {"uid": f"{number:06x}"}))
    _write_body(folder / "body/xdata.npz", motion, VRS_START + VRS_OFFSET)

    mounts = dict(
        head=(6, 6, _rigid([0.11, 0.06, 0.10], Rotation.from_rotvec([0.05, -0.1, 0.02]) * _GLASSES)),
        lwrist=(14, 13, _rigid([0.0, -0.03, 0.04], Rotation.from_rotvec([0.4, 2.0, -1.0]))),
        rwrist=(10, 9, _rigid([0.0, 0.03, 0.04], Rotation.from_rotvec([-1.5, 0.3, 0.8]))),
    )
    for name, (joint, segment, mount) in mounts.items():
        time = np.arange(-rng.uniform(0.2, 0.9), duration + 0.3, 1 / rate)
        time += rng.uniform(0, 0.3 / rate, len(time))
        chain = _segments(motion, time, joint)
        device = _rigid(chain[joint].translation + np.array([0, 0, FLOOR]), chain[segment].rotation) * mount
        recording = folder / f"recording_{name}"
        _write_trajectory(recording / "mps/slam/closed_loop_trajectory.csv", starts[name] + time, device)
        if vrs:
            sample = next(Path(real, "vrs").glob("*.vrs"))
            shutil.copyfile(
                sample, _place(recording / "data" / ("data.vrs" if name == "head" else "motion.vrs"))
            )

    points = _write_points(slam / "semidense_points.csv.gz", motion, point_count, rng)
    if real:
        shutil.copyfile(Path(real, "mps/slam/online_calibration.jsonl"), slam / "online_calibration.jsonl")
    else:
        _write_calibration(slam / "online_calibration.jsonl")
    spans = [(start, start + 5) for start in np.arange(0.2, duration - 4, 5)]
    write_narration(folder, [(*span, SENTENCES[(n + number) % 3]) for n, span in enumerate(spans)])
    if video and not vrs:
        _write_preview(
            folder / f"{folder.name}_preview_rgb.mp4", VRS_START + np.arange(0.1, duration, 0.5), rng
        )
    return Built(folder, motion, points)


def write_narration(folder, rows):
    """Rows of start, end and text, in seconds from the first Xsens frame. They are written last first."""
    with _place(folder / "narration/motion_narration.csv").open("w", newline="") as file:
        parts = ("body posture", "hands/arms motion", "legs/feet motion", "focus attention")
        header = ["request_id", "gaia_id", "start_time", "end_time", "annotator", "creation_time"]
        writer = csv.writer(file)
        writer.writerow(header + [f"Describe my {part}" for part in parts])
        for start, end, text in reversed(rows):
            writer.writerow(
                [1, 2, VRS_START + start, VRS_START + end, 3, 4, text, "C swings both arms.", "", ""]
            )


def _place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _rigid(translation, rotation):
    return RigidTransform.from_components(translation, rotation)


def _with_glances(motion, rng):
    rotations, knots = motion.rotations.copy(), np.arange(0, motion.time[-1] + 1, 0.3)
    for joint in (6, 9, 13):
        glance = CubicSpline(knots, rng.normal(0, 0.15, (len(knots), 3)))(motion.time)
        rotations[:, joint] = (
            Rotation.from_quat(rotations[:, joint]) * Rotation.from_rotvec(glance)
        ).as_quat()
    return replace(motion, rotations=rotations)


def _segments(motion, time, last=None):
    """Segment-to-world poses by joint: all of them, or those from the pelvis to `last`."""
    wanted = list(range(23)) if last is None else [last]
    while wanted[0] > 0:
        wanted.insert(0, skeleton.PARENTS[wanted[0]])
    sampled = replace(motion, rotations=motion.rotations[:, wanted]).sample(time)
    poses = {}
    for joint, local in zip(wanted, sampled.rotations.swapaxes(0, 1), strict=True):
        own = _rigid(motion.offsets[joint] if joint else sampled.root, Rotation.from_quat(local))
        poses[joint] = poses[skeleton.PARENTS[joint]] * own if joint else own
    return poses


def _write_body(path, motion, start):
    time = np.arange(int(motion.time[-1] * 240) + 1) / 240
    drift = _rigid(
        np.outer(time, [0.004, -0.003, 0]) + np.array([3, 1, 0]),
        Rotation.from_rotvec(np.outer(1 + 0.002 * time, [0, 0, 1])),
    )
    poses = [drift * pose for pose in _segments(motion, time).values()]
    turns = np.concatenate([pose.rotation.as_quat(scalar_first=True) for pose in poses], 1)
    stamps = ((start + time) * 1e6).round().astype(np.int64)
    # The two defects that real files have.
    stamps[100], turns[200, 8:12] = stamps[98], 0
    origins = np.concatenate([pose.translation for pose in poses], 1)
    np.savez(_place(path), timestamps_us=stamps, segment_tXYZ=origins, segment_qWXYZ=turns, frameRate=[240])


def _write_trajectory(path, seconds, device):
    pose = [f"t{axis}_world_device" for axis in "xyz"] + [f"q{axis}_world_device" for axis in "xyzw"]
    groups = ("device_linear_velocity_{}_device", "angular_velocity_{}_device", "gravity_{}_world")
    rest = [group.format(axis) for group in groups for axis in "xyz"] + ["quality_score", "geo_available"]
    rest += [name.replace("world", "ecef") for name in pose]
    tail = ",".join(["0.000000000"] * 8 + ["-9.810000", "1.0", "0"] + ["0.000000000"] * 7)
    layout = (
        "00000000-0000-0000-0000-00000000cafe,%d,1686767222002923694" + ",%.6f" * 3 + ",%.9f" * 4 + f",{tail}"
    )
    header = ",".join(["graph_uid", "tracking_timestamp_us", "utc_timestamp_ns", *pose, *rest])
    rows = np.column_stack([(seconds * 1e6).round(), device.translation, device.rotation.as_quat()])
    np.savetxt(_place(path), rows, layout, header=header, comments="")


def _write_points(path, motion, count, rng):
    """A box around the motion. Every fifth point is uncertain, and lies loose in the room."""
    low, high = motion.root.min(0) - 1.5, motion.root.max(0) + 1.5
    low[2], high[2] = 0, 2.6
    points, rows = rng.uniform(low, high, (count, 3)), np.flatnonzero(np.arange(count) % 5)
    axes = rng.integers(3, size=len(rows))
    points[rows, axes] = np.where(rng.random(len(rows)) < 0.5, low[axes], high[axes])
    table = pd.DataFrame(points + np.array([0, 0, FLOOR]), columns=["px_world", "py_world", "pz_world"])
    table.insert(0, "graph_uid", "00000000-0000-0000-0000-00000000cafe")
    table["inv_dist_std"], table["dist_std"] = np.where(np.arange(count) % 5, 0.0002, 0.0008), 0.005
    table.to_csv(path, index_label="uid", float_format="%.6f")
    return points[rows]


def _write_calibration(path):
    *vector, real = _RGB.as_quat()
    camera = {
        "Label": "camera-rgb",
        "T_Device_Camera": {"Translation": [0, -0.012, -0.005], "UnitQuaternion": [real, vector]},
        "Projection": {"Name": "FisheyeRadTanThinPrism", "Params": [1220, 1440, 1440, 0.3] + [0] * 11},
    }
    path.write_text(json.dumps({"tracking_timestamp_us": 0, "CameraCalibrations": [camera]}) + "\n")


def _write_preview(path, seconds, rng):
    """Frames that are red above and blue below, with a green that changes."""
    with av.open(str(path), "w") as container:
        container.metadata["description"] = str([round(at * 1e9) for at in seconds])
        stream = container.add_stream("mpeg4", rate=2)
        stream.width = stream.height = 64
        for _ in seconds:
            image = np.zeros((64, 64, 3), np.uint8)
            image[:32, :, 0], image[32:, :, 2], image[..., 1] = 255, 255, rng.integers(40)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
