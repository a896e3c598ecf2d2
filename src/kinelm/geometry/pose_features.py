"""The 279 values that describe a pose and its change, and the way back to a body.

They hold no position, height or heading, so the same movement gives the same values anywhere.
Changes look backwards: no frame's values depend on a later frame.
"""

import torch
from jaxtyping import Float
from torch import Tensor

from kinelm.geometry.rotations import from_6d, heading, to_6d, turn, yaw
from kinelm.geometry.timing import FPS

SIZE = 279
#: Pelvis velocity in m/s, in the frame's own heading.
VELOCITY = slice(0, 3)
#: Pelvis rotation without its heading, 6D.
TILT = slice(3, 9)
#: Change of heading since the previous frame, 6D.
TURN = slice(9, 15)
#: Parent-relative rotations of joints 1 to 22, 6D.
JOINTS = slice(15, 147)
#: Their change since the previous frame, 6D.
JOINT_CHANGES = slice(147, 279)


def encode(
    root: Float[Tensor, "*batch time 3"], local: Float[Tensor, "*batch time 23 3 3"]
) -> Float[Tensor, "*batch time 279"]:
    """Features of motion at 10 fps. The first frame has no predecessor, and counts as still."""
    angle = heading(local[..., 0, :, :])
    joints = local[..., 1:, :, :]
    before = torch.cat([joints[..., :1, :, :, :], joints[..., :-1, :, :, :]], -4)
    parts = [
        turn(root.diff(dim=-2, prepend=root[..., :1, :]) * FPS, -angle),
        to_6d(yaw(-angle) @ local[..., 0, :, :]),
        to_6d(yaw(angle.diff(dim=-1, prepend=angle[..., :1]))),
        to_6d(joints).flatten(-2),
        to_6d(before.mT @ joints).flatten(-2),
    ]
    return torch.cat(parts, -1)


def turns(features: Float[Tensor, "*batch 279"]) -> Float[Tensor, "*batch"]:
    """Radians of heading gained since the previous frame."""
    six = features[..., TURN]
    return torch.atan2(six[..., 1] - six[..., 3], six[..., 0] + six[..., 4])


def posture(features: Float[Tensor, "*batch 279"]) -> Float[Tensor, "*batch 23 3 3"]:
    """Parent-relative rotations of each frame, with the pelvis facing +X."""
    return from_6d(torch.cat([features[..., TILT], features[..., JOINTS]], -1).unflatten(-1, (-1, 6)))


def travel(features: Float[Tensor, "*batch time 279"]) -> tuple[Tensor, Tensor]:
    """Pelvis path (*batch, time, 3) and heading (*batch, time), from the origin facing +X."""
    angle = turns(features).cumsum(-1)
    return turn(features[..., VELOCITY] / FPS, angle).cumsum(-2), angle


def decode(
    features: Float[Tensor, "*batch time 279"],
    position: Float[Tensor, "*#batch 3"],
    direction: Float[Tensor, "*#batch"],
) -> tuple[Float[Tensor, "*batch time 3"], Float[Tensor, "*batch time 23 3 3"]]:
    """Pelvis positions and parent-relative rotations.

    The anchor is the pelvis's `position` and heading, `direction`, one frame before the first.
    """
    path, angle = travel(features)
    local = posture(features)
    pelvis = yaw(angle + direction[..., None]) @ local[..., 0, :, :]
    root = position[..., None, :] + turn(path, direction[..., None])
    return root, torch.cat([pelvis[..., None, :, :], local[..., 1:, :, :]], -3)
