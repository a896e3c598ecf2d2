"""What keypoints say about each person, and about each pair. Nothing here is learned.

Places, directions and velocities lie on the floor in 3D, and in the image in 2D.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Bool, Float
from torch import Tensor

#: Values in a state: place (2), the direction faced (2) and velocity (2). And in the geometry of a pair.
STATE, PAIR = 6, 18
_TORSO = ("shoulder", "hip")


def feature_size(keypoints: int, dimensions: int) -> int:
    return keypoints * (2 * dimensions + 1) + STATE + 3


def person_features(
    keypoints: Float[Tensor, "batch people time keypoints dimensions"],
    mask: Bool[Tensor, "batch people time"],
    layout: Sequence[str],
    rate: float,
) -> tuple[Float[Tensor, "batch people time features"], Float[Tensor, "batch people time 6"]]:
    """Each frame's features, and its state with the group's middle as origin. Both are zero outside `mask`.

    The features are the pose and its velocity as the person faces, which keypoints are seen, the state,
    the person's own velocity and how far the clip has gone.
    """
    seen = keypoints.isfinite().all(-1) & mask[..., None]
    points = torch.where(seen[..., None], keypoints.float(), 0)
    both = (seen[:, :, 1:] & seen[:, :, :-1])[..., None]
    change = points.diff(dim=2) * both * rate
    # A velocity looks back, or ahead where the frame before is not seen.
    gap, never = torch.zeros_like(points[:, :, :1]), torch.zeros_like(seen[:, :, :1, :, None])
    behind, ahead = torch.cat([never, both], 2), torch.cat([both, never], 2)
    motion = torch.where(behind, torch.cat([gap, change], 2), torch.cat([change, gap], 2))

    weights = points.new_tensor([1 if name.endswith(_TORSO) else 1e-3 for name in layout])[:, None]
    centre = _mean(points[..., :2], seen[..., None] * weights, -2)
    velocity = _mean(motion[..., :2], (behind | ahead) * weights, -2)
    facing = _facing(points, seen, layout)
    height = [(points[..., 2:] - 1)] * (points.shape[-1] == 3)
    pose = torch.cat([seen_from(points[..., :2] - centre[..., None, :], facing[..., None, :]), *height], -1)
    moves = torch.cat([seen_from(motion[..., :2], facing[..., None, :]), motion[..., 2:]], -1)

    middle = _mean(centre.flatten(1, 2), mask.flatten(1)[..., None], 1)
    state = torch.cat([centre - middle[:, None, None], facing, velocity], -1) * mask[..., None]
    frames = torch.arange(mask.shape[2], device=mask.device)
    progress = frames / (mask.any(1) * frames).amax(1).clamp_min(1)[:, None, None]
    features = [
        (3 * pose * seen[..., None]).flatten(-2),
        moves.asinh().flatten(-2),
        ~seen,
        state * state.new_tensor([0.5, 0.5, 1, 1, 1, 1]),
        seen_from(velocity, facing),
        (2 * progress - 1).expand_as(mask)[..., None],
    ]
    return torch.cat(features, -1) * mask[..., None], state


def pair_features(state: Float[Tensor, "*batch people 6"]) -> Float[Tensor, "*batch people people 18"]:
    """How each column stands and moves as each row sees them, and the other way round.

    The values stay the same when the whole group is moved or turned.
    """
    place, facing, velocity = state.float().split(2, -1)
    own = facing[..., None, :]
    offset = seen_from(place[..., None, :, :] - place[..., None, :], own)
    theirs = seen_from(velocity[..., None, :, :], own)
    drift = theirs - seen_from(velocity, facing)[..., None, :]
    (ahead, left), distance = offset.unbind(-1), offset.norm(dim=-1)
    one_way = torch.stack(
        [
            (ahead / 2).tanh(),
            left.tanh(),
            2 * (-left.abs()).exp() - 1,
            2 * (ahead / (distance + 0.01)).relu() ** 4,
            (theirs[..., 0] / 2).tanh(),
            velocity.norm(dim=-1, keepdim=True).tanh().expand_as(ahead),
        ],
        -1,
    )
    closing, pace = -(offset * drift).sum(-1), drift.norm(dim=-1)
    miss = (ahead * drift[..., 1] - left * drift[..., 0]).abs()
    shared = [
        3 * (-distance / 2).exp() - 1,
        (distance / 4).tanh(),
        (closing / (distance + 0.01)).tanh(),
        pace.tanh(),
        2 * (-(miss + 0.3 * distance) / (pace + 0.3)).exp(),
        (own * facing[..., None, :, :]).sum(-1),
    ]
    return torch.cat([one_way, one_way.transpose(-2, -3), torch.stack(shared, -1)], -1)


def seen_from(vectors: Tensor, facing: Tensor) -> Tensor:
    """(..., 2) vectors as ahead and to the left of a unit direction."""
    (x, y), (cos, sin) = vectors.unbind(-1), facing.unbind(-1)
    return torch.stack([x * cos + y * sin, y * cos - x * sin], -1)


def _mean(values: Tensor, weights: Tensor, dim: int) -> Tensor:
    return (values * weights).sum(dim) / weights.sum(dim).clamp_min(1e-6)


def _facing(points: Tensor, seen: Tensor, layout: Sequence[str]) -> Tensor:
    """The way that hips and shoulders face. +X in 2D, and where they are not seen."""
    across = torch.zeros_like(points[..., 0, :2])
    for part in _TORSO if points.shape[-1] == 3 else ():
        if f"left_{part}" in layout and f"right_{part}" in layout:
            left, right = layout.index(f"left_{part}"), layout.index(f"right_{part}")
            known = (seen[..., left] & seen[..., right])[..., None]
            across = across + (points[..., left, :2] - points[..., right, :2]) * known
    width = across.norm(dim=-1, keepdim=True)
    forward = torch.stack([across[..., 1], -across[..., 0]], -1) / width.clamp_min(1e-6)
    return torch.where(width > 1e-4, forward, points.new_tensor([1, 0]))
