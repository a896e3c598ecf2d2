"""Physical plausibility of motion at the model's frame rate, above a floor at z = 0."""

from collections.abc import Sequence

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from kinelm.geometry.skeleton import FEET, PARENTS
from kinelm.geometry.timing import FPS
from kinelm.metrics.functional.pose import Joints, Mask, Scores, frame_mean

#: The body is on the ground while an ankle or a toe is lower than this, in metres.
CONTACT_HEIGHT = 0.15
#: A joint or the middle of a bone collides with obstacle points nearer than this, in metres.
BODY_RADIUS = 0.10


def foot_skating(joints: Joints, mask: Mask) -> Scores:
    """Mean horizontal speed of the slowest ankle or toe, in m/s. It counts as zero in the air.

    A body on the ground keeps one foot still. Taking the slowest leaves out the swinging foot, which
    passes close to the floor.
    """
    feet = joints[..., FEET, :].float()
    speed = torch.linalg.vector_norm(feet[..., :2].diff(dim=-3), dim=-1).amin(-1) * FPS
    grounded = _throughout(feet[..., 2].amin(-1) < CONTACT_HEIGHT, 2)
    return frame_mean(speed * grounded, _throughout(mask, 2))


def floor_penetration(joints: Joints, mask: Mask) -> Scores:
    """Mean depth of the lowest joint below the floor, in metres."""
    return frame_mean((-joints[..., 2].float().amin(-1)).clamp(min=0), mask)


def jitter(joints: Joints, mask: Mask) -> Scores:
    """Mean size of the joints' jerk, in m/s³."""
    jerk = torch.linalg.vector_norm(joints.float().diff(n=3, dim=-3), dim=-1).mean(-1) * FPS**3
    return frame_mean(jerk, _throughout(mask, 4))


def collision(
    joints: Float[Tensor, "batch *modes time 23 3"],
    mask: Bool[Tensor, "batch *#modes time"],
    obstacles: Sequence[Float[Tensor, "points 3"] | None],
    radius: float = BODY_RADIUS,
) -> Float[Tensor, "batch *modes"]:
    """The share of frames in which the body touches an obstacle, or NaN for a row without a scene."""
    hits = torch.full(joints.shape[:-2], torch.nan)
    for row, points in enumerate(obstacles):
        if points is not None:
            hits[row] = _touches(joints[row].detach().float().cpu(), points.float().cpu(), radius)
    return frame_mean(hits.to(joints.device), mask)


def _touches(joints: Tensor, points: Tensor, radius: float) -> Tensor:
    from scipy.spatial import KDTree

    body = torch.cat([joints, (joints[..., 1:, :] + joints[..., list(PARENTS[1:]), :]) / 2], -2)
    low, high = body.reshape(-1, 3).aminmax(dim=0)
    near = points[((points >= low - radius) & (points <= high + radius)).all(-1)]
    distance, _ = KDTree(near.numpy()).query(body.numpy(), distance_upper_bound=radius)
    return torch.from_numpy(distance < radius).any(-1)


def _throughout(flags: Tensor, frames: int) -> Tensor:
    return flags.unfold(-1, frames, 1).all(-1)
