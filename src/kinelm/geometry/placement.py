"""Puts decoded motion into the world: the past by what was measured, a future where the past ends."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import avg_pool1d, max_pool1d, pad

from kinelm.geometry import kinematics, pose_features, three_point
from kinelm.geometry.rotations import blend, from_quaternions, heading, to_quaternions, turn, yaw
from kinelm.geometry.skeleton import HEAD, TRACKED
from kinelm.geometry.timing import FPS

#: Seconds over which a difference at a join fades.
FADE = 0.6
#: Frames, odd. No jump keeps the whole body in the air for longer.
_AIRBORNE = 11


class Body(NamedTuple):
    """Pelvis positions (batch, time, 3), parent-relative rotations (batch, time, 23, 3, 3), offsets (batch, 23, 3)."""

    root: Tensor
    local: Tensor
    offsets: Tensor

    def joints(self) -> Float[Tensor, "batch time 23 3"]:
        return kinematics.forward_kinematics(self.root, self.local, self.offsets[:, None])

    def rows(self, index: Tensor | slice) -> "Body":
        return Body(self.root[index], self.local[index], self.offsets[index])


def place_past(
    features: Float[Tensor, "batch time 279"],
    tracking: Float[Tensor, "batch time 54"],
    offsets: Float[Tensor, "batch 23 3"],
) -> Body:
    """Decoded motion, turned to agree with the three points and hung from the measured head."""
    root, local = pose_features.decode(features, features.new_zeros(3), features.new_zeros(()))
    world = kinematics.to_world(local)
    decoded = (root[:, :, None] + kinematics.positions(world, offsets[:, None]))[:, :, TRACKED]
    measured, rotations = three_point.measurements(tracking)

    def clues(points: Tensor, head: Tensor) -> Tensor:
        """Vectors that turn with the wearer, as complex numbers. A longer one counts for more."""
        pace = points[:, :, :1].diff(dim=1, prepend=points[:, :1, :1]) * FPS / 2
        vectors = torch.cat([head.mT * 0.7, (points[:, :, 1:] - points[:, :, :1]) * 2, pace], 2).nan_to_num()
        return torch.complex(vectors[..., 0], vectors[..., 1])

    votes = (clues(measured, rotations[:, :, 0]) * clues(decoded, world[:, :, HEAD]).conj()).sum(-1)
    guess = three_point.headings(tracking) - heading(local[:, :, 0])
    votes = torch.view_as_real(votes + 1e-3 * torch.exp(1j * guess)).mT
    votes = avg_pool1d(avg_pool1d(votes, 5, 1, 2), 5, 1, 2)
    world = yaw(torch.atan2(votes[:, 1], votes[:, 0]))[:, :, None] @ world
    return hang(world, offsets, measured[:, :, 0])


def hang(
    world: Float[Tensor, "batch time 23 3 3"],
    offsets: Float[Tensor, "batch 23 3"],
    head: Float[Tensor, "batch time 3"],
) -> Body:
    """The body with its head joint at `head`, or where that is NaN, at the nearest frame's."""
    head = head.gather(
        1, three_point.nearest(head[..., 0].isfinite())[..., None].expand_as(head)
    ).nan_to_num()
    root = head - kinematics.positions(world, offsets[:, None])[:, :, HEAD]
    return Body(root, kinematics.to_local(world), offsets)


def join(
    last: Float[Tensor, "*batch 23 3 3"],
    local: Float[Tensor, "*batch time 23 3 3"],
    since: Float[Tensor, " time"],
) -> Float[Tensor, "*batch time 23 3 3"]:
    """Rotations whose first frame is made equal to `last`, by a change that fades over `since` seconds."""
    change = to_quaternions(last @ local[..., 0, :, :, :].mT)[..., None, :, :]
    none = change.new_tensor([0, 0, 0, 1]).expand_as(change)
    return from_quaternions(blend(none, change, _fading(since)[:, None, None])) @ local


def continue_past(past: Body, features: Float[Tensor, "batch frames 279"]) -> Body:
    """The future of a past at 10 fps. The first frame of `features` stands for the past's last, and is dropped.

    The future starts in the past's last pose and at its pace, and stays on the ground that it stood on.
    """
    since = torch.arange(features.shape[1], device=features.device) / FPS
    path, local = pose_features.decode(features, features.new_zeros(3), heading(past.local[:, -1, 0]))
    excess = -pose_features.turns(features[:, :1])
    local[:, :, 0] = yaw(excess) @ local[:, :, 0]
    local = join(past.local[:, -1], local, since)[:, 1:]
    steps = turn(path.diff(dim=1, prepend=torch.zeros_like(path[:, :1])), excess)
    faster = (past.root[:, -1:] - past.root[:, -2:-1] - steps[:, :1]) * features.new_tensor([1, 1, 0])
    steps = steps[:, 1:] + faster * _fading(since[1:])[:, None]
    future = Body(past.root[:, -1:] + steps.cumsum(1), local, past.offsets)

    # Summed velocities drift in height. What is left of the lowest joint's height without jumps is that drift.
    lowest = torch.cat([past.joints()[:, -_AIRBORNE:], future.joints()], 1)[..., 2].amin(-1)
    half = _AIRBORNE // 2
    ground = max_pool1d(-max_pool1d(-lowest, _AIRBORNE, 1, half), _AIRBORNE, 1, half)[:, -steps.shape[1] :]
    level = lowest[:, : -steps.shape[1]].amin(1, keepdim=True)
    drift = avg_pool1d(pad(ground - level, (1, 1), mode="replicate"), 3, 1) * (1 - _fading(since[1:]))
    return future._replace(root=future.root - drift[..., None] * features.new_tensor([0, 0, 1]))


def _fading(since: Tensor) -> Tensor:
    return (1 + torch.cos(torch.pi * (since / FADE).clamp(0, 1))) / 2
