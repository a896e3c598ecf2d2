"""A user's own statement of which joint is which."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

import yaml

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.io.bvh.parsing import Bvh

JointMap = Mapping[str, str] | str | Path
_LIMB = {"shoulder": 8, "elbow": 9, "wrist": 10, "hip": 15, "knee": 16, "ankle": 17, "toe": 18}
#: The keys of a joint map, and their joints in `skeleton`.
ROLES = {"head": skeleton.HEAD} | {
    f"{side}_{part}": skeleton.MIRRORED[joint] if side == "left" else joint
    for side in ("left", "right")
    for part, joint in _LIMB.items()
}


def load_joint_map(joint_map: JointMap | None) -> dict[str, str]:
    """A checked map from roles to joint names, from a mapping or a JSON or YAML file."""
    content, name = joint_map or {}, "joint map"
    if isinstance(content, str | Path):
        name = str(content)
        try:
            content = yaml.load(Path(content).read_bytes().expandtabs(), yaml.BaseLoader)
        except (OSError, yaml.YAMLError, RecursionError) as error:
            raise KineLMError(f"{name}: cannot be read as JSON or YAML ({error}).") from error
    if not isinstance(content, Mapping) or not all(isinstance(value, str) for value in content.values()):
        raise KineLMError(f"{name}: must map roles to joint names, such as `left_wrist: LeftHand`.")
    roles = {str(role).strip().lower(): joint for role, joint in content.items()}
    if unknown := sorted(set(roles) - set(ROLES)):
        raise KineLMError(f"{name}: {unknown[0]!r} is not a role. The roles are {', '.join(ROLES)}.")
    if len(set(roles.values())) < len(roles):
        raise KineLMError(f"{name}: gives one joint two roles. Name a different joint for each.")
    return roles


def mapped_joints(bvh: Bvh, joint_map: JointMap | None) -> dict[int, int]:
    """The file's joint for each joint of `skeleton` that the map names."""
    joints = {}
    for role, name in load_joint_map(joint_map).items():
        if name not in bvh.names:
            near = ", ".join(get_close_matches(name, bvh.names, cutoff=0.3) or bvh.names[:3])
            raise KineLMError(f"{bvh.name}: has no joint {name!r}, the joint map's {role}. It has {near}.")
        joints[ROLES[role]] = bvh.names.index(name)
    return joints
