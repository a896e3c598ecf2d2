"""From a BVH file of any humanoid rig to the library's body."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.geometry.directions import length, quaternions, unit
from kinelm.geometry.retarget import ARMS, LEGS, Landmarks, retarget
from kinelm.io import placement
from kinelm.io.bvh import calibration
from kinelm.io.bvh.joint_map import JointMap, mapped_joints
from kinelm.io.bvh.parsing import MAX_BYTES, Bvh, parse_bvh
from kinelm.io.bvh.rig import Tree, recognise, spine
from kinelm.records import Frame, Motion, Tracking


class BvhRecording(NamedTuple):
    """A BVH file in the library's frame.

    Attributes:
        motion: The library's body, fitted to the file's.
        tracking: The file's own head and wrists. Rotations are NaN where the rig has none.
        joints: (T, 13, 3) the file's own positions of `skeleton.COMMON`, in metres.
    """

    motion: Motion
    tracking: Tracking
    joints: np.ndarray


def read_bvh(
    path: str | Path,
    *,
    joint_map: JointMap | None = None,
    units: str | float | None = None,
    up: str | None = None,
    floor: float | None = None,
) -> Motion:
    """The motion in a BVH file of any humanoid rig. The options are those of `read_bvh_recording`."""
    return read_bvh_recording(path, joint_map=joint_map, units=units, up=up, floor=floor).motion


def read_bvh_recording(
    path: str | Path,
    *,
    joint_map: JointMap | None = None,
    units: str | float | None = None,
    up: str | None = None,
    floor: float | None = None,
) -> BvhRecording:
    """The motion in a BVH file, with its own three points and joints. Options left out are found.

    Args:
        joint_map: Joint names by role, such as `{"left_wrist": "LeftHand"}`, or a JSON or YAML file of them.
        units: Metres per unit of the file, or a name such as "cm".
        up: The file's up axis, such as "y" or "-z".
        floor: Height of the floor along that axis, in metres.
    """
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise KineLMError(f"{path}: BVH files of up to {MAX_BYTES >> 30} GB are read. Split it.")
        bvh = parse_bvh(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise KineLMError(f"{path}: cannot be read ({error.strerror}).") from error
    return interpret(bvh, joint_map=joint_map, units=units, up=up, floor=floor)


def interpret(
    bvh: Bvh,
    *,
    joint_map: JointMap | None = None,
    units: str | float | None = None,
    up: str | None = None,
    floor: float | None = None,
) -> BvhRecording:
    """`read_bvh_recording` for a file that is parsed already."""
    tree = Tree(bvh)
    rig = recognise(tree, mapped_joints(bvh, joint_map))
    sample = {joint: tree.positions[own] for joint, own in rig.items()}
    scale = placement.find_scale(sample, bvh.name, units)
    turning = [joint for joint in skeleton.TRACKED if any(kind > 2 for _, kind in bvh.channels[rig[joint]])]
    first = int(_starts_with_added_pose(bvh, rig, scale))
    turns, rest_up = _stance_turns(bvh, rig, [bvh.rest_values(), bvh.values[:first]])
    axes = placement.find_axes(
        {j: points[first:] * scale for j, points in sample.items()}, bvh.name, up, rest_up
    )

    riders = {joint: _rider(tree, rig[joint], rig[joint + 1]) for joint in (*ARMS, *LEGS)}
    riders |= {joint: rig[joint] for joint in (17, 21, *turning)}
    backbone = spine(tree, rig)
    tips = {joint: beyond[0] for joint in turning if len(beyond := tree.children[rig[joint]]) == 1}
    wanted = sorted({*rig.values(), *backbone, *tips.values()})
    positions, rotations = bvh.pose(bvh.values[first:], wanted, list(riders.values()))
    at = {own: positions[:, column] @ (axes.T * scale) for column, own in enumerate(wanted)}
    riding = {joint: axes.astype(np.float32) @ rotations[:, column] for column, joint in enumerate(riders)}
    del positions, rotations
    points = {joint: at[own] for joint, own in rig.items()}
    frame = Frame(axes, placement.find_floor(points, floor))
    for point in at.values():
        point[:, 2] -= frame.floor

    source = Landmarks(points, [at[own] for own in backbone], riding=riding)
    held = riding | {skeleton.HEAD: riding.get(skeleton.HEAD, riding[8])}
    turns = turns or calibration.from_movement(
        source, held, {joint: at[own] for joint, own in tips.items()}, bvh.name
    )
    source = replace(
        source, known={joint: riding[joint] @ turns[joint].astype(np.float32) for joint in turning}
    )
    time = np.arange(first, len(bvh.values)) * bvh.frame_time
    return _recording(source, time, frame, bvh.name)


def _recording(source: Landmarks, time: np.ndarray, frame: Frame, name: str) -> BvhRecording:
    turns = np.full((len(time), 3, 4), np.nan)
    for joint, rotations in source.known.items():
        turns[:, skeleton.TRACKED.index(joint)] = quaternions(rotations)
    tracked = np.stack([source.points[joint] for joint in skeleton.TRACKED], 1)
    return BvhRecording(
        Motion(time, *retarget(source), frame),
        Tracking(time, tracked, turns, frame, name),
        np.stack([source.points[joint] for joint in skeleton.COMMON], 1),
    )


def _rider(tree: Tree, top: int, end: int) -> int:
    """The joint whose rotation moves the bone from `top` to `end`."""
    return max((joint for joint in tree.lines[end][:-1] if tree.place[joint] == tree.place[top]), default=top)


def _starts_with_added_pose(bvh: Bvh, rig: dict[int, int], scale: float) -> bool:
    """Whether the first frame is a stance from which the body jumps into the recording."""
    if len(bvh.values) < 3:
        return False
    positions = bvh.pose(bvh.values[:3], list(rig.values()))[0] * scale
    jump, step = length(np.diff(positions, axis=0)).max(1)
    pose = dict(zip(rig, positions[0], strict=True))
    bends = [unit(pose[j + 1] - pose[j]) @ unit(pose[j + 2] - pose[j + 1]) for j in (*ARMS, *LEGS)]
    artificial = min(bends) > 0.995 or (bvh.values[0] == 0).mean() > 0.2 + (bvh.values[1] == 0).mean()
    return jump > max(0.1, 4 * step) and artificial and calibration.stance(pose) is not None


def _stance_turns(
    bvh: Bvh, rig: dict[int, int], rows: list[np.ndarray]
) -> tuple[dict[int, np.ndarray], np.ndarray | None]:
    """Head and hand turns from the first of some rows that is a stance, and the way up in that row."""
    joints = list(rig.values())
    for positions, rotations in zip(*bvh.pose(np.concatenate(rows), joints, joints), strict=True):
        points, own = dict(zip(rig, positions, strict=True)), dict(zip(rig, rotations, strict=True))
        if (body := calibration.stance(points)) is not None:
            return {j: own[j].T @ turn for j, turn in calibration.from_stance(body, points).items()}, body[
                :, 2
            ]
    return {}, None
