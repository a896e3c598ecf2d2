"""The 54 values that describe head and wrist tracking at one frame.

For head, left wrist and right wrist in turn: position (m), 6D rotation, velocity (m/s), and change of
the 6D rotation (1/s). What was not measured is zero, which no real rotation or position is.
"""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from kinelm.geometry.rotations import from_6d, heading, to_6d, turn
from kinelm.geometry.timing import FPS

SIZE = 54
#: Widths of `egocentric` and `observed`.
EGOCENTRIC_SIZE, OBSERVED_SIZE = 62, 84


def encode(
    positions: Float[Tensor, "batch time 3 3"], rotations: Float[Tensor, "batch time 3 3 3"]
) -> tuple[Float[Tensor, "batch time 54"], Float[Tensor, "batch 3"], Float[Tensor, " batch"]]:
    """Float32 features of tracking at 10 fps, in which NaN means "not tracked".

    Returns them in each window's own frame, with that frame's origin and heading in the world: the
    floor below the last measured head position, and the heading at that moment.
    """
    rows = torch.arange(len(positions), device=positions.device)
    seen = positions[:, :, 0].isfinite().all(-1)
    last = nearest(seen)[:, -1]
    origin = positions[rows, last, 0].nan_to_num() * positions.new_tensor([1, 1, 0])
    # Wrists mean nothing without the head, since the body is placed by it.
    positions = (positions - origin[:, None, None]).masked_fill(~seen[..., None, None], math.nan)
    pose = torch.cat([positions, to_6d(rotations).masked_fill(~seen[..., None, None], math.nan)], -1)
    features = torch.cat([pose, pose.diff(dim=1, prepend=pose[:, :1]) * FPS], -1).nan_to_num().flatten(-2)
    angle = headings(features)[rows, last]
    return turn(_vectors(features), -angle[:, None, None, None]).flatten(2).float(), origin, angle


def measurements(features: Float[Tensor, "*batch 54"]) -> tuple[Tensor, Tensor]:
    """Positions (*batch, 3, 3) and rotation matrices (*batch, 3, 3, 3), NaN where not tracked."""
    vectors, (placed, oriented) = _vectors(features), presence(features)
    rotations = from_6d(vectors[..., 1:3, :].flatten(-2))
    return (
        vectors[..., 0, :].masked_fill(~placed[..., None], math.nan),
        rotations.masked_fill(~oriented[..., None, None], math.nan),
    )


def presence(features: Float[Tensor, "*batch 54"]) -> tuple[Tensor, Tensor]:
    """Which of the three points have a position, and which a rotation: (*batch, 3) each."""
    given = (_vectors(features)[..., :2, :] != 0).any(-1)
    return given[..., 0], given[..., 1]


def headings(features: Float[Tensor, "batch time 54"]) -> Float[Tensor, "batch time"]:
    """Which way the wearer faces, from the best evidence at each frame.

    That is the head's rotation, else the line between the wrists, else where one wrist is, else the
    direction of travel. Frames with none of these take the nearest frame's heading.
    """
    vectors, (placed, oriented) = _vectors(features), presence(features)
    head, left, right = vectors[..., 0, :].unbind(-2)
    velocity = vectors[..., 0, 3, :]
    evidence = (
        (velocity[..., :2].norm(dim=-1) > 1e-3, _bearing(velocity)),
        (placed[..., 2], _bearing(right - head) + math.pi / 3),
        (placed[..., 1], _bearing(left - head) - math.pi / 3),
        (placed[..., 1] & placed[..., 2], _bearing(left - right) - math.pi / 2),
        (oriented[..., 0], heading(vectors[..., 0, 1:4, :].mT)),
    )
    known, angle = torch.zeros_like(placed[..., 0]), torch.zeros_like(head[..., 0])
    for usable, guess in evidence:
        known, angle = known | usable, torch.where(usable, guess, angle)
    return angle.gather(1, nearest(known))


def egocentric(features: Float[Tensor, "batch time 54"]) -> Float[Tensor, "batch time 62"]:
    """The features as seen from each frame's own head position and heading, scaled to about one.

    A network learns a posture once from these, where it would learn it anew for each heading.
    The last eight values say what was measured, and how fast the heading turns.
    """
    vectors, angle, (placed, oriented) = _vectors(features), headings(features), presence(features)
    head = vectors[..., :1, 0, :]
    height = head - head * head.new_tensor([1, 1, 0]) - head.new_tensor([0, 0, 1.4])
    position = torch.cat([height, vectors[..., 1:, 0, :] - head], -2) * placed[..., None]
    scale = features.new_tensor([4, 1, 1, 1.5, 0.4, 0.4])[:, None]
    vectors = torch.cat([position[..., None, :], vectors[..., 1:, :]], -2) * scale
    rate = angle.diff(dim=1, prepend=angle[:, :1])[..., None]
    seen_from_head = turn(vectors, -angle[..., None, None]).flatten(2)
    return torch.cat([seen_from_head, placed, oriented, 4 * rate.sin(), 1 - rate.cos()], -1)


def dynamics(features: Float[Tensor, "batch time 54"]) -> Float[Tensor, "batch time 22"]:
    """What betrays the legs, scaled to about one.

    That is each point's acceleration, the wrists' velocities and places relative to the head, and its speed.
    """
    vectors, placed = _vectors(features), presence(features)[0][..., None]
    position, velocity = vectors[..., 0, :], vectors[..., 3, :]
    swing = (velocity[:, :, 1:] - velocity[:, :, :1]) * placed[:, :, 1:]
    moves = torch.cat([4 * velocity.diff(dim=1, prepend=velocity[:, :1]), 2 * swing], 2).asinh()
    forward, left = vectors[:, :, :1, 1], vectors[:, :, :1, 2]
    axes = torch.cat([forward, left, torch.linalg.cross(forward, left)], 2)[:, :, None]
    reach = (axes * ((position[:, :, 1:] - position[:, :, :1]) * placed[:, :, 1:])[..., None, :]).sum(-1)
    speed = velocity[:, :, 0, :2].norm(dim=-1, keepdim=True)
    return torch.cat(
        [turn(moves, -headings(features)[..., None]).flatten(2), 3 * reach.flatten(2), speed], -1
    )


def observed(features: Float[Tensor, "batch time 54"]) -> Float[Tensor, "batch time 84"]:
    """What a network that regresses the body is shown: `egocentric`, then `dynamics`."""
    return torch.cat([egocentric(features), dynamics(features)], -1)


def mirrored(features: Float[Tensor, "*batch 54"]) -> Float[Tensor, "*batch 54"]:
    """The features of the mirror image in y = 0, in which the wrists have changed places."""
    # A mirrored rotation's second column must be turned round, to keep it right-handed.
    signs = features.new_tensor([1, 1, -1, 1, 1, -1])[:, None] * features.new_tensor([1, -1, 1])
    return (_vectors(features)[..., [0, 2, 1], :, :] * signs).flatten(-3)


def nearest(known: Bool[Tensor, "batch time"]) -> Tensor:
    """For each frame, the index of the nearest known one."""
    index = torch.arange(known.shape[1], device=known.device)
    before = torch.where(known, index, -2 * len(index)).cummax(1).values
    after = torch.where(known, index, 4 * len(index)).flip(1).cummin(1).values.flip(1)
    return torch.where(index - before <= after - index, before, after).clamp(0, len(index) - 1)


def _vectors(features: Tensor) -> Tensor:
    return features.unflatten(-1, (3, 6, 3))


def _bearing(vectors: Tensor) -> Tensor:
    return torch.atan2(vectors[..., 1], vectors[..., 0])
