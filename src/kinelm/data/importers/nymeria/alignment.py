"""The Xsens body in the world of the Aria devices, and the devices on its joints."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import CONVENTIONS
from kinelm.geometry.skeleton import HEAD, JOINTS, PARENTS
from kinelm.io.poses import Poses
from kinelm.records import Motion

#: Frames between the two poses of a relative motion: long enough to rise above noise, too short for drift.
_APART = 12
#: The nominal mount weighs as much as one turn of this many radians. It settles what the motion leaves open.
_PRIOR = 0.05
#: The most by which the two heads' turns may differ, as a share of their size.
_MISFIT = 0.5
#: Metres: the most from glasses to head joint, from a wristband to its wrist, and of play in a bone.
_LONGEST_MOUNT, _FARTHEST_BAND, _LOOSEST_BONE = 0.35, 0.35, 0.03


def rigid(positions: np.ndarray, quaternions: np.ndarray) -> RigidTransform:
    return RigidTransform.from_components(positions, Rotation.from_quat(quaternions))


def solve_mount(world_device: RigidTransform, xsens_head: RigidTransform, name: Path) -> RigidTransform:
    """The constant head-to-device transform X of a X = X b, for relative motions a and b of the two."""
    a, b = (poses[:-_APART].inv() * poses[_APART:] for poses in (world_device, xsens_head))
    nominal = CONVENTIONS["aria"].head
    turns_a, turns_b = a.rotation.as_rotvec(), b.rotation.as_rotvec()
    axes = _PRIOR * np.eye(3)
    rotation, _ = Rotation.align_vectors(np.r_[turns_a, nominal.rotation.apply(axes)], np.r_[turns_b, axes])
    matrix = np.r_[(a.rotation.as_matrix() - np.eye(3)).reshape(-1, 3), axes]
    target = np.r_[
        (rotation.apply(b.translation) - a.translation).ravel(), -_PRIOR * rotation.apply(nominal.device)
    ]
    translation = np.linalg.lstsq(matrix, target)[0]
    misfit = np.linalg.norm(turns_a - rotation.apply(turns_b)) / (np.linalg.norm(turns_a) + _PRIOR)
    if misfit > _MISFIT or np.linalg.norm(translation) > _LONGEST_MOUNT:
        raise KineLMError(
            f"{name}: the glasses and the Xsens head do not move as one (turns differ by {misfit:.0%}, and "
            f"they would be {np.linalg.norm(translation):.2f} m apart). Their clocks disagree, or the "
            "wearers differ."
        )
    return RigidTransform.from_components(translation, rotation)


def aligned_motion(body: Poses, world_head: RigidTransform, name: Path) -> Motion:
    """The body moved, frame by frame, so that its head is at `world_head`. The Xsens world drifts."""
    world_xsens = world_head * rigid(body.positions[:, HEAD], body.quaternions[:, HEAD]).inv()
    segments = [Rotation.from_quat(body.quaternions[:, joint]) for joint in range(JOINTS)]
    local, offsets = [world_xsens.rotation * segments[0]], np.zeros((JOINTS, 3))
    for joint, parent in enumerate(PARENTS[1:], 1):
        local.append(segments[parent].inv() * segments[joint])
        bones = segments[parent].inv().apply(body.positions[:, joint] - body.positions[:, parent])
        offsets[joint] = np.median(bones, 0)
        if np.median(np.linalg.norm(bones - offsets[joint], axis=1)) > _LOOSEST_BONE:
            raise KineLMError(
                f"{name}: segment {joint} does not stay on segment {parent}, so these are not the Xsens "
                "segments in their usual order with quaternions as w, x, y, z."
            )
    rotations = np.stack([rotation.as_quat() for rotation in local], 1).astype(np.float32)
    return Motion(body.time, world_xsens.apply(body.positions[:, 0]), rotations, offsets)


def worn_on(world_device: RigidTransform, world_joint: RigidTransform, name: Path) -> RigidTransform:
    """A wristband's poses, moved by the one constant transform that best puts them on its joint."""
    device_joint = world_device.inv() * world_joint
    if (distance := np.median(np.linalg.norm(device_joint.translation, axis=1))) > _FARTHEST_BAND:
        raise KineLMError(
            f"{name}: is usually {distance:.2f} m from its wrist, so its clock or world is wrong."
        )
    offset = np.median(device_joint.translation, 0)
    return world_device * RigidTransform.from_components(offset, device_joint.rotation.mean())
