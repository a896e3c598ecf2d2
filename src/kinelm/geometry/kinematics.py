"""Forward kinematics of the 23-joint body. Nothing here loses precision under autocast."""

import torch
from jaxtyping import Float
from torch import Tensor

from kinelm.geometry.skeleton import PARENTS


def to_world(local: Float[Tensor, "*batch 23 3 3"]) -> Float[Tensor, "*batch 23 3 3"]:
    """Segment-to-world rotations from parent-relative ones."""
    world = list(_batch_last(local))
    for joint, parent in enumerate(PARENTS[1:], 1):
        world[joint] = (world[parent][:, :, None] * world[joint]).sum(1)
    return torch.stack(world).movedim((0, 1, 2), (-3, -2, -1))


def to_local(world: Float[Tensor, "*batch 23 3 3"]) -> Float[Tensor, "*batch 23 3 3"]:
    """Parent-relative rotations from segment-to-world ones."""
    segments = list(_batch_last(world))
    local = [(segments[p][:, :, None] * segments[j][:, None]).sum(0) for j, p in enumerate(PARENTS[1:], 1)]
    return torch.stack([segments[0], *local]).movedim((0, 1, 2), (-3, -2, -1))


def positions(
    world: Float[Tensor, "*batch 23 3 3"], offsets: Float[Tensor, "*#batch 23 3"]
) -> Float[Tensor, "*batch 23 3"]:
    """Joint positions relative to the pelvis, from segment-to-world rotations."""
    segments = list(_batch_last(world))
    bones = list(offsets.expand(world.shape[:-1]).movedim((-2, -1), (0, 1)))
    joints = [torch.zeros_like(segments[0][0])]
    for joint, parent in enumerate(PARENTS[1:], 1):
        joints.append(joints[parent] + (segments[parent] * bones[joint]).sum(1))
    return torch.stack(joints).movedim((0, 1), (-2, -1)).contiguous()


def forward_kinematics(
    root: Float[Tensor, "*batch 3"],
    local: Float[Tensor, "*batch 23 3 3"],
    offsets: Float[Tensor, "*#batch 23 3"],
) -> Float[Tensor, "*batch 23 3"]:
    """Joint positions from the pelvis position and parent-relative rotations."""
    return root[..., None, :] + positions(to_world(local), offsets)


def _batch_last(rotations: Tensor) -> Tensor:
    """(23, 3, 3, *batch). Products along long rows are several times faster than many 3x3 matrix products."""
    return rotations.movedim((-3, -2, -1), (0, 1, 2)).contiguous()
