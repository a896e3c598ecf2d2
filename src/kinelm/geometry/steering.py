"""Bends a motion towards a route, no further than a person could without changing gait."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from kinelm.geometry import pose_features
from kinelm.geometry.rotations import to_6d, yaw

#: Frames by which the route is looked ahead.
_AHEAD = 10
#: The most that steering turns (radians) and changes the pace (as a factor) from one frame to the next.
_TURN, _HURRY = 0.07, 0.06
#: Strides may be this much shorter or longer. Feet would slide beyond it.
_SLOWEST, _FASTEST = 0.7, 1.25
#: Metres. Someone who travels less than about this while looking ahead is standing, and is not turned.
_STANDING = 0.15


def towards(
    steps: Float[Tensor, "*#batch time 2"], route: Float[Tensor, "*#batch time 2"]
) -> tuple[Float[Tensor, "*batch time"], Float[Tensor, "*batch time"], Float[Tensor, "*batch time 2"]]:
    """The angle by which to turn each step, the factor by which to stretch it, and the path that results.

    `steps` are the metres travelled in each frame, and `route` the places to be at, from the same start.
    """
    own, wanted = (
        torch.view_as_complex(part.float().contiguous()) for part in torch.broadcast_tensors(steps, route)
    )
    frames, travelled = own.shape[-1], pad(own.cumsum(-1), (1, 0))
    place, angle = torch.zeros_like(own[..., 0]), torch.zeros_like(own[..., 0].real)
    pace, found = angle + 1, []
    for frame in range(frames):
        ahead = min(frame + _AHEAD, frames)
        have, want = travelled[..., ahead] - travelled[..., frame], wanted[..., ahead - 1] - place
        present = torch.polar(pace, angle)
        # The least-squares factor from `have` to `want`, drawn to the present one where `have` is short.
        best = (want * have.conj() + _STANDING**2 * present) / (have.abs().square() + _STANDING**2)
        change = best / present
        angle = angle + change.angle().clamp(-_TURN, _TURN)
        pace = (pace * change.real.clamp(1 - _HURRY, 1 + _HURRY)).clamp(_SLOWEST, _FASTEST)
        place = place + torch.polar(pace, angle) * own[..., frame]
        found.append((angle, pace, place))
    angles, paces, path = (torch.stack(part, -1) for part in zip(*found, strict=True))
    return angles, paces, torch.view_as_real(path)


def apply(
    features: Float[Tensor, "*batch frames 279"],
    angles: Float[Tensor, "*batch time"],
    paces: Float[Tensor, "*batch time"],
) -> Float[Tensor, "*batch frames 279"]:
    """Pose features, steered from their second frame on. The first is the one before the first step."""
    steered, frames = features.clone(), slice(1, angles.shape[-1] + 1)
    turns = pose_features.turns(features[..., frames, :]) + pad(angles, (1, 0)).diff(dim=-1)
    steered[..., frames, pose_features.TURN] = to_6d(yaw(turns))
    steered[..., frames, pose_features.VELOCITY][..., :2] *= paces[..., None]
    return steered
