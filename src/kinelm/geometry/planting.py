"""Keeps a foot that carries the body from sliding."""

import torch
from torch.nn.functional import max_pool1d, pad

from kinelm.geometry import kinematics
from kinelm.geometry.placement import Body
from kinelm.geometry.reaching import bend
from kinelm.geometry.skeleton import FEET
from kinelm.geometry.timing import FPS

#: A foot counts as standing when it is slower than this (m/s) and this near the lowest foot around then (m).
STANDING_SPEED, STANDING_HEIGHT = 0.6, 0.08
#: How much more a standing foot's slip costs than moving it away from where it was.
STIFFNESS = 12.0
_ROUNDS = 30


def plant(body: Body, keep_first: bool = False) -> Body:
    """A body at 10 fps whose legs bend so that standing feet slide less. Nothing above the hips changes.

    Args:
        keep_first: Leave the first frame alone, because it joins other motion.
    """
    world = kinematics.to_world(body.local)
    joints = body.root[:, :, None] + kinematics.positions(world, body.offsets[:, None])
    feet = joints[:, :, FEET].unflatten(2, (2, 2))
    steps = feet.diff(dim=1) * feet.new_tensor([1, 1, 0])
    # A foot rolls from heel to toe, so whichever of its two joints is slower is the one on the ground.
    length, which = steps.norm(dim=-1).min(-1, keepdim=True)
    slip = steps.take_along_dim(which[..., None], -2)[..., 0, :]
    height = feet[..., 2].amin(-1, keepdim=True)
    ground = -max_pool1d(-height.amin((2, 3)), FPS + 1, 1, FPS // 2)[..., None, None]
    low = torch.sigmoid(4 - 4 * (height - ground)[:, 1:] / STANDING_HEIGHT)
    hold = STIFFNESS * low * torch.sigmoid(4 - 4 * length * FPS / STANDING_SPEED)

    # Jacobi rounds on: the sum of shift^2 + hold * (slip + change of shift)^2 is least.
    before, after = (0, 0, 0, 0, 1, 0), (0, 0, 0, 0, 0, 1)
    shift, weight = torch.zeros_like(feet[..., 0, :]), 1 + pad(hold, before) + pad(hold, after)
    for _ in range(_ROUNDS):
        shift = (
            pad(hold * (shift[:, :-1] - slip), before) + pad(hold * (shift[:, 1:] + slip), after)
        ) / weight
        shift[:, 0] *= not keep_first

    world = world.clone()
    for side, ankle in enumerate(FEET[::2]):
        hip, knee, end = joints[:, :, ankle - 2 : ankle + 1].unbind(2)
        turns = torch.stack(bend(hip, knee, end, end + shift[:, :, side]), 2)
        world[:, :, ankle - 2 : ankle] = turns @ world[:, :, ankle - 2 : ankle]
    return body._replace(local=kinematics.to_local(world))
