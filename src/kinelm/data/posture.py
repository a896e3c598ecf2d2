"""Gives a captured motion another wearer's habits: a way to stand and to look about, and other uses for the arms.

With a few dozen performers, a network can tell who is moving from the tilt of a head, and recall that one's body and
legs. These changes leave it only what holds for everyone. They never move the pelvis or the legs.
"""

import numpy as np
from jaxtyping import Bool, Float
from torch import Tensor

from kinelm.geometry.skeleton import ARMS, HEAD, LEFT_WRIST, RIGHT_WRIST

_SPINE, _NECK = 2, 5
_TURNED = [_SPINE, _NECK, HEAD, LEFT_WRIST, RIGHT_WRIST]
#: For each of those, standard deviations in degrees about its forward, left and up axes: of a turn that stays,
#: and at most of one that drifts.
_STAYS = [(0, 0, 0), (3.5, 7, 0), (4, 8, 4), (10, 10, 10), (10, 10, 10)]
_DRIFTS = [(4, 8, 8), (0, 0, 0), (6, 12, 20), (0, 0, 0), (0, 0, 0)]
#: Frames in which a drift reaches its next random turn.
_PACE = np.array([51, 51, 13, 51, 51])


def habits(amount: float, frames: int, rng: np.random.Generator) -> np.ndarray:
    """(frames, 5, 3) rotation vectors in radians, for `with_habits`."""
    places, joints = np.arange(frames)[:, None] / _PACE, np.arange(len(_TURNED))
    knots = rng.normal(size=(int(places.max()) + 2, len(joints), 3)) * rng.random((len(joints), 1)) * _DRIFTS
    before, share = places.astype(int), (places % 1)[..., None]
    drift = knots[before, joints] * (1 - share) + knots[before + 1, joints] * share
    return np.radians(amount * (drift + rng.normal(size=(len(joints), 3)) * _STAYS))


def with_habits(
    local: Float[Tensor, "batch time 23 3 3"], turns: Float[Tensor, "batch time 5 3"]
) -> Float[Tensor, "batch time 23 3 3"]:
    """Parent-relative rotations with each window's `habits`."""
    import roma

    local, change = local.clone(), roma.rotvec_to_rotmat(turns)
    # A neck that leans moves the head without tilting it.
    local[:, :, HEAD] = change[:, :, _TURNED.index(_NECK)].mT @ local[:, :, HEAD]
    local[:, :, _TURNED] = local[:, :, _TURNED] @ change
    return local


def with_other_arms(
    local: Float[Tensor, "batch time 23 3 3"],
    wanted: Bool[Tensor, " batch"],
    real: Bool[Tensor, "batch frames"],
) -> Float[Tensor, "batch time 23 3 3"]:
    """The `wanted` windows take the arms of the window before, if that has all of their `real` frames."""
    rows = (wanted & (real.roll(1, 0) | ~real).all(1)).nonzero()[:, 0]
    swapped = local.clone()
    swapped[rows, :, ARMS] = local[rows - 1, :, ARMS]
    return swapped
