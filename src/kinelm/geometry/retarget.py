"""Fitting the 23-joint body to the joints of another skeleton.

Directions come from joint positions and twist from the planes in which elbows and knees bend, so a
segment's rotation means the same whatever the other skeleton's rest pose and joint axes.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from kinelm.geometry import skeleton
from kinelm.geometry.directions import basis, carry, dot, length, local_mean, quaternions, unit

X, Y, Z = 0, 1, 2
_CHEST, _NECK = 4, 5
#: The first joint of each limb, and the sign of Y on its side.
ARMS, LEGS = {8: -1, 12: 1}, {15: -1, 19: 1}
#: Metres. The most that a skeleton's spine is taken to lie off the line from hips to head when upright.
_SPINE_OFFSET = 0.07


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Another skeleton over time, in the library's frame. Keys are joints of `skeleton`.

    Attributes:
        points: (T, 3) positions of every joint in `skeleton.COMMON`, and of the toes if there are any.
        spine: (T, 3) positions between hips and head, lowest first.
        known: (T, 3, 3) rotations of the head and hands, in the library's convention.
        riding: (T, 3, 3) rotations, in any axes, that move with upper arms, thighs and feet.
    """

    points: dict[int, np.ndarray]
    spine: list[np.ndarray]
    known: dict[int, np.ndarray] = field(default_factory=dict)
    riding: dict[int, np.ndarray] = field(default_factory=dict)


def retarget(source: Landmarks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pelvis positions (T, 3), parent-relative xyzw quaternions (T, 23, 4) and offsets (23, 3)."""
    world, offsets = dict(source.known), skeleton.OFFSETS.copy()
    root, chest = _fit_trunk(source, world, offsets)
    for shoulder in ARMS:
        _fit_arm(source, shoulder, chest, world, offsets)
    for hip in LEGS:
        _fit_leg(source, hip, root, world, offsets)
    rotations = np.empty((len(root), skeleton.JOINTS, 4), np.float32)
    for joint, parent in enumerate(skeleton.PARENTS):
        local = world[joint] if parent < 0 else world[parent].mT @ world[joint]
        rotations[:, joint] = quaternions(local)
    return root, rotations, offsets


def hinge_axes(source: Landmarks, first: int, trunk: np.ndarray) -> np.ndarray:
    """(T, 3) axes of an elbow (its arm's Z) or a knee (its leg's Y), also while the limb is straight."""
    top, middle, end = (source.points[first + step] for step in range(3))
    upper = unit(middle - top)
    normal = np.cross(upper, unit(end - middle))
    if first in ARMS:
        normal *= -ARMS[first]
        # Halfway between the T-pose and hanging, so that no reachable direction is opposite to it.
        slanted = trunk @ np.array([[0.0, ARMS[first], -1.0], [0.0, ARMS[first], 1.0]]).T
        relaxed = unit(carry(slanted[..., 1], slanted[..., 0], upper))
    else:
        relaxed = carry(trunk[..., Y], trunk[..., X] * 0.5 - trunk[..., Z], upper)
    # A limb that is nearly straight, or a little past it, says nothing about its twist.
    normal *= np.clip(length(normal)[:, None] / 0.35 - 0.6, 0, 1)
    if (riding := source.riding.get(first)) is None:
        return unit(normal + 0.15 * relaxed)
    steady = riding @ unit(local_mean(riding, normal + 0.03 * relaxed))
    if first in LEGS:
        # No thigh turns this far. Solvers do it for a frame or two, when a straight knee bends backwards.
        steady = np.where(dot(steady, relaxed) < -0.5, -steady, steady)
    return unit(steady + 4 * normal * dot(normal, steady))


def _fit_trunk(
    source: Landmarks, world: dict[int, np.ndarray], offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in pelvis to head, and return the positions of the pelvis and the chest."""
    points = source.points
    hips, shoulders = unit(points[19] - points[15]), unit(points[12] - points[8])
    pelvis, head = (points[15] + points[19]) / 2, points[skeleton.HEAD]
    shares = skeleton.OFFSETS[1:7, Z] / skeleton.OFFSETS[1:7, Z].sum()
    sideways = [unit(hips + (shoulders - hips) * min(joint / _CHEST, 1)) for joint in range(6)]
    chain = _spread([pelvis, *source.spine, head], shares.cumsum()[:-1])
    height = (head - pelvis)[:, Z]
    upright = np.exp((height - height.max()) / 0.02)
    for joint, share in enumerate(shares.cumsum()[:-1], 1):
        # Skeletons put the spine at different depths in the body. Ours is straight when upright.
        axes = basis(Z, head - pelvis, Y, sideways[joint])
        bulge = local_mean(axes, (chain[joint] - pelvis - share * (head - pelvis)) * upright[:, None])
        bulge = np.clip(bulge / upright.mean(), -_SPINE_OFFSET, _SPINE_OFFSET)
        along = chain[min(joint + 2, 6)] - chain[max(joint - 2, 0)]
        chain[joint] = chain[joint] - carry(axes @ bulge, head - pelvis, along)
    total = np.quantile(sum(length(b - a) for a, b in pairwise(chain)), 0.6)
    offsets[1:7, Z] = shares * total
    world[0] = basis(Y, hips, Z, chain[1] - pelvis)
    chain = _reach([pelvis + world[0] @ offsets[1], *chain[2:]], offsets[2:7, Z])
    if skeleton.HEAD in world:
        sideways[_NECK] = shoulders + 0.7 * world[skeleton.HEAD][..., Y]
    for joint in range(1, 6):
        world[joint] = basis(Z, chain[joint] - chain[joint - 1], Y, sideways[joint])
    world.setdefault(skeleton.HEAD, world[_NECK])
    miss = head - chain[-1]
    return pelvis + miss, chain[_CHEST - 1] + miss


def _fit_arm(
    source: Landmarks, shoulder: int, chest: np.ndarray, world: dict[int, np.ndarray], offsets: np.ndarray
) -> None:
    side, collar, trunk = ARMS[shoulder], shoulder - 1, world[_CHEST]
    targets = [source.points[shoulder + step] for step in range(3)]
    seen = np.einsum("tij,ti->tj", trunk, (source.points[8] + source.points[12]) / 2 - chest)
    half_width = np.median(length(source.points[12] - source.points[8])) / 2
    offsets[collar] = np.median(seen[:, X]), side * half_width / 6, np.quantile(seen[:, Z], 0.3)
    targets.insert(0, chest + trunk @ offsets[collar])
    lengths = _lengths(targets)
    offsets[shoulder : shoulder + 3, Y] = side * lengths
    chain = _reach(targets, lengths)
    clavicle, upper, lower = (side * (chain[step + 1] - chain[step]) for step in range(3))
    hinge = hinge_axes(source, shoulder, trunk)
    world[collar] = basis(Y, clavicle, Z, carry(trunk[..., Z], trunk[..., Y], clavicle))
    world[shoulder], world[shoulder + 1] = basis(Y, upper, Z, hinge), basis(Y, lower, Z, hinge)
    world.setdefault(shoulder + 2, world[shoulder + 1])


def _fit_leg(
    source: Landmarks, hip: int, root: np.ndarray, world: dict[int, np.ndarray], offsets: np.ndarray
) -> None:
    points, ankle, toe = source.points, hip + 2, hip + 3
    offsets[hip, Y] = LEGS[hip] * np.median(length(points[19] - points[15])) / 2
    lengths = _lengths([points[hip + step] for step in range(3)])
    offsets[hip + 1 : toe, Z] = -lengths
    chain = _reach([root + world[0] @ offsets[hip], points[hip + 1], points[ankle]], lengths)
    hinge = hinge_axes(source, hip, world[0])
    for step in range(2):
        world[hip + step] = basis(Z, chain[step] - chain[step + 1], Y, hinge)
    shin, riding = world[hip + 1], source.riding.get(ankle)
    if toe in points:
        instep = points[toe] - points[ankle]
        offsets[toe] = unit(offsets[toe]) * np.median(length(instep))
    else:
        instep = shin @ offsets[toe]
    pointed = basis(X, instep, Y, hinge) @ basis(X, offsets[toe], Y, np.eye(3)[Y]).T
    riding = pointed if riding is None else riding
    # The sole is level when the ankle is at its lowest under an upright shin.
    height = points[ankle][:, Z] - min(points[17][:, Z].min(), points[21][:, Z].min())
    planted = np.exp(-height / 0.02) * (shin[:, Z, Z] > 0.9) * (pointed[:, Z, Z] > 0.85)
    up = local_mean(riding, planted[:, None] * np.eye(3)[Z] + 0.002 * pointed[..., Z])
    world[ankle] = world[toe] = riding @ basis(Z, up, X, local_mean(riding, pointed[..., X]))


def _lengths(chain: list[np.ndarray]) -> np.ndarray:
    return np.median(length(np.diff(chain, axis=0)), 1)


def _spread(line: list[np.ndarray], shares: np.ndarray) -> list[np.ndarray]:
    """A line's ends, and between them the points at some shares of its length."""
    along = np.concatenate([[0], _lengths(line).cumsum()])
    places = np.interp(shares * along[-1], along, np.arange(len(line)))
    inner = [line[int(at)] + (line[int(at) + 1] - line[int(at)]) * (at % 1) for at in places]
    return [line[0], *inner, line[-1]]


def _reach(targets: list[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
    """A chain of given lengths from the first target towards the last, near the others (FABRIK).

    A few rounds close the gap where the chain is bent, without buckling a straight one.
    """
    chain = list(targets)
    for _ in range(4):
        chain[-1] = targets[-1]
        for link in range(len(lengths) - 1, 0, -1):
            chain[link] = chain[link + 1] + unit(chain[link] - chain[link + 1]) * lengths[link]
        for link, size in enumerate(lengths):
            chain[link + 1] = chain[link] + unit(chain[link + 1] - chain[link]) * size
    return chain
