"""Forward kinematics of the 23-joint body. Nothing here loses precision under autocast."""

import torch
from jaxtyping import Float
from torch import Tensor

from kinelm.geometry.skeleton import PARENTS

_PARENT_OR_SELF = [max(parent, 0) for parent in PARENTS]


def to_world(local: Float[Tensor, "*batch 23 3 3"]) -> Float[Tensor, "*batch 23 3 3"]:
    """Segment-to-world rotations from parent-relative ones."""
    world = list(local.unbind(-3))
    with torch.autocast(local.device.type, enabled=False):
        for joint, parent in enumerate(PARENTS[1:], 1):
            world[joint] = world[parent] @ world[joint]
    return torch.stack(world, -3)


def to_local(world: Float[Tensor, "*batch 23 3 3"]) -> Float[Tensor, "*batch 23 3 3"]:
    """Parent-relative rotations from segment-to-world ones."""
    with torch.autocast(world.device.type, enabled=False):
        children = world[..., list(PARENTS[1:]), :, :].mT @ world[..., 1:, :, :]
    return torch.cat([world[..., :1, :, :], children], -3)


def positions(
    world: Float[Tensor, "*batch 23 3 3"], offsets: Float[Tensor, "*#batch 23 3"]
) -> Float[Tensor, "*batch 23 3"]:
    """Joint positions relative to the pelvis, from segment-to-world rotations."""
    joints = list((world[..., _PARENT_OR_SELF, :, :] * offsets[..., None, :]).sum(-1).unbind(-2))
    for joint, parent in enumerate(PARENTS[1:], 1):
        joints[joint] = joints[parent] + joints[joint]
    return torch.stack(joints, -2)


def forward_kinematics(
    root: Float[Tensor, "*batch 3"],
    local: Float[Tensor, "*batch 23 3 3"],
    offsets: Float[Tensor, "*#batch 23 3"],
) -> Float[Tensor, "*batch 23 3"]:
    """Joint positions from the pelvis position and parent-relative rotations."""
    return root[..., None, :] + positions(to_world(local), offsets)
