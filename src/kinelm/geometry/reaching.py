"""Inverse kinematics that puts the head and wrists where they were measured."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from kinelm.geometry import kinematics
from kinelm.geometry.rotations import between
from kinelm.geometry.skeleton import HEAD, TRACKED

#: Share of its full length that an arm may straighten to, short of where the elbow's direction is lost.
STRAIGHTEST = 0.999
#: Metres by which an elbow leans the way that it points.
LEAN = 0.05


def reach(
    world: Float[Tensor, "*batch 23 3 3"],
    offsets: Float[Tensor, "*#batch 23 3"],
    positions: Float[Tensor, "*batch 3 3"],
    rotations: Float[Tensor, "*batch 3 3 3"],
) -> Float[Tensor, "*batch 23 3 3"]:
    """Segment-to-world rotations whose arms reach the measured wrists, once the body hangs from the head.

    The head and hands take the measured rotations. NaN in a measurement leaves that part as it is.
    """
    world = world.clone()
    joints = kinematics.positions(world, offsets)
    for point, wrist in enumerate(TRACKED[1:], 1):
        collar, shoulder, elbow, hand = joints[..., wrist - 3 : wrist + 1, :].unbind(-2)
        target = positions[..., point, :] - positions[..., 0, :] + joints[..., HEAD, :]
        target = torch.where(target.isnan(), hand, target)

        # The collar bone swings only as far as the arm falls short.
        longest = ((elbow - shoulder).norm(dim=-1) + (hand - elbow).norm(dim=-1)) * STRAIGHTEST
        moved = _middle(collar, shoulder, target, (target - shoulder).norm(dim=-1).minimum(longest))
        world[..., wrist - 3, :, :] = between(shoulder - collar, moved - collar) @ world[..., wrist - 3, :, :]
        # A straight arm has no plane to bend in, so the elbow always leans a little the way that it points.
        lean = -LEAN * world[..., wrist - 2, :, 0] * positions[..., point, :1].isfinite()
        upper, lower = bend(moved, elbow + moved - shoulder, hand + moved - shoulder, target, lean)
        world[..., wrist - 2 : wrist + 1, :, :] = (
            torch.stack([upper, lower, lower], -3) @ world[..., wrist - 2 : wrist + 1, :, :]
        )
    world[..., TRACKED, :, :] = torch.where(rotations.isnan(), world[..., TRACKED, :, :], rotations)
    return world


def bend(
    base: Tensor, middle: Tensor, end: Tensor, target: Tensor, lean: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The world rotations to apply to a limb's two bones, for its end to come as near `target` as it can."""
    swing = between(end - base, target - base)
    upper, lower = ((swing @ bone[..., None])[..., 0] for bone in (middle - base, end - middle))
    towards = upper if lean is None else upper + (swing @ lean[..., None])[..., 0]
    guide = base + normalize(towards, dim=-1) * upper.norm(dim=-1, keepdim=True)
    bent = _middle(base, guide, target, lower.norm(dim=-1))
    return between(upper, bent - base) @ swing, between(lower, target - bent) @ swing


def _middle(base: Tensor, middle: Tensor, target: Tensor, second: Tensor) -> Tensor:
    """Where the joint between two bones goes, in its present plane, for the second to end on `target`."""
    first, distance = (middle - base).norm(dim=-1), (target - base).norm(dim=-1).clamp_min(1e-6)
    axis = (target - base) / distance[..., None]
    along = ((first**2 - second**2 + distance**2) / (2 * distance)).clamp(-first, first)
    aside = normalize(middle - base - axis * (axis * (middle - base)).sum(-1, keepdim=True), dim=-1)
    return base + axis * along[..., None] + aside * (first**2 - along**2).clamp_min(0).sqrt()[..., None]
