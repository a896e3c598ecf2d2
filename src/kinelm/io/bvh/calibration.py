"""The fixed turn between a rig's head and hand joints and the library's."""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.geometry import skeleton
from kinelm.geometry.directions import basis, carry, length, local_mean, unit
from kinelm.geometry.retarget import ARMS, LEGS, Landmarks, X, Y, Z, hinge_axes

_AXIS_TURNS = Rotation.create_group("O").as_matrix().round()
#: How far people usually hold a hand turned thumb inwards from its place in a T-pose.
_USUAL_PRONATION = np.radians(20)


def _snapped(rotation: np.ndarray, degrees: float) -> np.ndarray:
    """The nearest rotation that takes axes to axes, if it is within some degrees."""
    traces = (_AXIS_TURNS * rotation).sum((1, 2))
    return _AXIS_TURNS[traces.argmax()] if traces.max() >= 1 + 2 * np.cos(np.radians(degrees)) else rotation


def stance(points: dict[int, np.ndarray]) -> np.ndarray | None:
    """The (3, 3) forward, left and up of one pose, or None unless it is a T-pose, an A-pose or an N-pose."""
    up = points[skeleton.HEAD] - (points[17] + points[21]) / 2
    body = _snapped(basis(Z, up, Y, points[19] - points[15]), 15)

    def seen(start: int, end: int) -> np.ndarray:
        return unit(points[end] - points[start]) @ body

    checks = [seen(8, 12)[Y] > 0.9, seen(15, 19)[Y] > 0.9]
    checks += [seen(hip + step, hip + step + 1)[Z] < -0.85 for hip in LEGS for step in (0, 1)]
    checks += [seen(hip + 2, hip + 3)[X] > 0.4 for hip in LEGS if hip + 3 in points]
    for shoulder, side in ARMS.items():
        upper, lower = seen(shoulder, shoulder + 1), seen(shoulder + 1, shoulder + 2)
        checks += [upper @ lower > 0.7, upper[Y] * side > -0.2, upper[Z] < 0.35, abs(upper[X]) < 0.4]
    return body if all(checks) else None


def from_stance(body: np.ndarray, points: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """The head and hands of a stance: the head looks ahead, and palms face down or towards the thighs."""
    turns = {skeleton.HEAD: body}
    for shoulder, side in ARMS.items():
        forearm, sideways = unit(points[shoulder + 2] - points[shoulder + 1]), side * body[:, Y]
        level = forearm @ sideways > np.cos(np.radians(20))
        turns[shoulder + 2] = body if level else carry(body.T, sideways, forearm).T
    return turns


def from_movement(
    source: Landmarks, rotations: dict[int, np.ndarray], tips: dict[int, np.ndarray], name: str
) -> dict[int, np.ndarray]:
    """The same turns for a rig whose zero pose is no stance, from how head and hands are usually held.

    Such rigs lay an axis along each bone. Where they do, the estimate is rounded to their axes.

    Args:
        rotations: (T, 3, 3) world rotations of the rig's head and hands.
        tips: (T, 3) positions of what lies beyond these joints, if anything does.
        name: What messages call the file.
    """
    points = source.points
    up = points[8] + points[12] - points[15] - points[19]
    trunk = basis(Z, up, Y, points[12] - points[8])
    bones = {
        first: unit(local_mean(source.riding[first], points[first + 1] - points[first])) for first in ARMS
    }
    tolerance = 65 if all(np.abs(bone).max() > 0.97 for bone in bones.values()) else 0
    if not tolerance:
        warnings.warn(
            f"{name}: neither the zero pose nor the joint axes show how head and hands are turned, so that "
            "is estimated from the movement. Add a T-pose as the first frame to settle it.",
            stacklevel=2,
        )

    def along(joint: int, usual: np.ndarray) -> np.ndarray:
        usual = unit(local_mean(rotations[joint], unit(usual)))
        tip = local_mean(rotations[joint], tips.get(joint, points[joint]) - points[joint])
        return unit(tip) if length(tip) > 0.05 and unit(tip) @ usual > 0.5 else usual

    crown, left = along(skeleton.HEAD, up), local_mean(rotations[skeleton.HEAD], trunk[..., Y])
    # A tip that leans off its axis leans forwards or backwards, never sideways.
    lean = crown * (np.abs(crown) < np.abs(crown).max())
    if tolerance and skeleton.HEAD in tips and length(lean) > 0.1:
        left -= 0.7 * unit(lean) * (unit(lean) @ left)
    turns = {skeleton.HEAD: _snapped(basis(Z, crown, Y, left), tolerance)}
    for shoulder, side in ARMS.items():
        if (wrist := shoulder + 2) in rotations:
            hand, hinges = (
                along(wrist, points[wrist] - points[wrist - 1]),
                hinge_axes(source, shoulder, trunk),
            )
            # Where arm and hand share their axes, an untwisted hand has the back that the elbow's axis gives.
            if tolerance and hand @ bones[shoulder] > 0.8:
                back = local_mean(rotations[wrist] + 0.8 * source.riding[shoulder], hinges)
            else:
                thumbs = side * np.cross(unit(points[wrist] - points[wrist - 1]), hinges)
                back = local_mean(rotations[wrist], hinges + np.tan(_USUAL_PRONATION) * thumbs)
            turns[wrist] = _snapped(basis(Y, side * hand, Z, back), tolerance)
    return turns
