"""The axes of headset logs, and where each device sits on the body.

A convention's axes turn both the world and each device into the library's: X forward, Y left, Z up.
Mounts are stated in those turned device axes. Their sizes are nominal, for an adult.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Mount:
    """How a device is worn.

    Attributes:
        forward: The joint's X axis in the device's axes.
        up: The joint's Z axis in the device's axes.
        device: Where the device is, in metres from the joint along the joint's axes.
    """

    forward: Vector = (1, 0, 0)
    up: Vector = (0, 0, 1)
    device: Vector = (0, 0, 0)

    @cached_property
    def rotation(self) -> Rotation:
        """Joint to device."""
        return Rotation.align_vectors([self.forward, self.up], [(1, 0, 0), (0, 0, 1)], [np.inf, 1])[0]


def _pair(thumb: Vector, back: Vector, device: Vector) -> tuple[Mount, Mount]:
    """The left hand's mount, from its thumb side and its back, and the mirror image for the right."""
    mirrored = ((x, -y, z) for x, y, z in (thumb, back, device))
    return Mount(thumb, back, device), Mount(*mirrored)


#: What the left and right poses of a log are poses of.
HANDS = {
    # The wrist joints themselves: identity is a T-pose, palm down.
    "joint": (Mount(), Mount()),
    # A controller's handle. It runs forward through the fist, 60 degrees above the line of the hand.
    "grip": _pair((0.866, 0, 0.5), (0, 1, 0), (0, 0.075, -0.03)),
    # A controller as SteamVR's own interface reports it, about 40 degrees above the line of the hand.
    "steamvr": _pair((0.643, 0, 0.766), (0, 1, 0), (0.03, 0.11, -0.03)),
    # A controller's pointer, which runs along the hand with the thumb on top.
    "aim": _pair((0, 0, 1), (0, 1, 0), (0.03, 0.10, -0.03)),
    # The wrist of OpenXR hand tracking: fingers forward, palm down.
    "wrist": _pair((0, -1, 0), (0, 0, 1), (0, 0, 0)),
    # The wrist of Aria hand tracking, whose axes are the same on both hands of a T-pose.
    "aria": (Mount((0, 0, 1), (0, 1, 0)),) * 2,
}

_BETWEEN_EYES = Mount(device=(0.10, 0, 0.08))
_ARIA_LEFT_CAMERA = Mount((-0.04, -0.61, 0.79), (-1, 0, 0), (0.10, 0.07, 0.09))


@dataclass(frozen=True, eq=False)
class Convention:
    """The axes of a log and the devices that it follows.

    Attributes:
        axes: (3, 3) signed permutation, `library = axes @ own`.
        hands: One of `HANDS`.
        length_unit: The unit when neither names nor sizes show another.
        has_floor: Whether height zero is usually the floor.
    """

    name: str
    summary: str
    axes: np.ndarray
    head: Mount
    hands: str
    length_unit: str = "m"
    has_floor: bool = True

    def to_joints(self, positions: np.ndarray, quaternions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Head and wrist joints in the library's axes, from devices in the log's.

        Positions are (T, 3, 3) metres and quaternions (T, 3, 4) xyzw, with NaN where not tracked. While only
        a rotation is lost, the last one places the joint. A head without any is taken to be upright.
        """
        joints, rotations = positions @ self.axes.T, np.full(quaternions.shape, np.nan)
        for point, mount in enumerate((self.head, *HANDS[self.hands])):
            seen = np.isfinite(quaternions[:, point]).all(-1)
            if seen.any():
                turned = quaternions[seen, point]
                turned[:, :3] = turned[:, :3] @ self.axes.T * np.linalg.det(self.axes)
                world_joint = Rotation.from_quat(turned) * mount.rotation
                rotations[seen, point] = world_joint.as_quat()
                joints[:, point] -= world_joint.apply(mount.device)[np.maximum(seen.cumsum() - 1, 0)]
            elif point == 0:
                joints[:, point, 2] -= mount.device[2]
        return joints, rotations


_OPENXR = np.array([[0.0, 0, -1], [-1, 0, 0], [0, 1, 0]])
_UNITY = np.array([[0.0, 0, 1], [-1, 0, 0], [0, 1, 0]])
_UNREAL = np.diag([1.0, -1, 1])

CONVENTIONS = {
    convention.name: convention
    for convention in (
        Convention("native", "Z up, X forward, right-handed", np.eye(3), Mount(), "joint"),
        Convention("openxr", "Y up, -Z forward, right-handed", _OPENXR, _BETWEEN_EYES, "grip"),
        Convention("unity", "Y up, Z forward, left-handed", _UNITY, _BETWEEN_EYES, "aim"),
        Convention("unreal", "Z up, X forward, left-handed", _UNREAL, _BETWEEN_EYES, "grip", "cm"),
        Convention(
            "aria", "Z up, the glasses' X down", np.eye(3), _ARIA_LEFT_CAMERA, "aria", has_floor=False
        ),
    )
}


def get_convention(name: str, hands: str | None = None) -> Convention:
    """A convention by name, with other `hands` than its usual ones if given."""
    for option, value, choices in (("convention", name, CONVENTIONS), ("hands", hands or "joint", HANDS)):
        if value.lower() not in choices:
            raise KineLMError(f"--{option} is {value!r}, and must be one of {', '.join(choices)}.")
    convention = CONVENTIONS[name.lower()]
    return replace(convention, hands=hands.lower()) if hands else convention
