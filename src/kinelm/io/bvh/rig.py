"""Finding the human in a tree of joints, from its structure and proportions. Names are never read."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.geometry.directions import basis, dot, length, unit
from kinelm.io.bvh.parsing import Bvh

#: Bones of the arm, and distances across the trunk, as shares of thigh plus shin.
_UPPER_ARM, _FOREARM, _SHOULDER_WIDTH, _HIP_WIDTH, _TRUNK = 0.33, 0.29, 0.42, 0.22, 0.58
#: The largest sum of departures from these that counts as human.
_WORST_FIT = 2.2
_MAX_LIMBS = 200


@dataclass(frozen=True)
class _Limb:
    """Three joints with two straight bones between them, which pass through `skipped` twist joints."""

    joints: tuple[int, int, int]
    bones: tuple[float, float]
    skipped: int


class Tree:
    """A file's joints in some of its frames. Joints at one place are known by the topmost of them."""

    def __init__(self, bvh: Bvh) -> None:
        self.bvh, count = bvh, len(bvh.names)
        rows = np.unique(np.linspace(0, len(bvh.values) - 1, 48).astype(int))
        self.positions = bvh.pose(bvh.values[rows], range(count))[0].swapaxes(0, 1)
        self.lines = [bvh.ancestry(joint) for joint in range(count)]
        above = [joint if parent < 0 else parent for joint, parent in enumerate(bvh.parents)]
        bones = np.median(length(self.positions - self.positions[above]), 1)
        # About a shin. A dummy root may be far from the body, so its own bones do not count.
        inner = np.sort(bones * [len(line) > 2 for line in self.lines])
        self.size = float(inner[::-1][min(3, count - 1)])
        self.depths = [float(bones[line].sum()) for line in self.lines]
        self.place = list(range(count))
        self.children: list[list[int]] = [[] for _ in range(count)]
        for joint, parent in enumerate(bvh.parents):
            if parent >= 0 and bones[joint] <= 0.01 * self.size:
                self.place[joint] = self.place[parent]
            elif parent >= 0:
                self.children[self.place[parent]].append(joint)

    def distance(self, first: int, second: int) -> float:
        return float(np.median(length(self.positions[first] - self.positions[second])))

    def fork(self, first: int, second: int) -> int:
        """The lowest joint above both, or -1."""
        return max(set(self.lines[first]) & set(self.lines[second]), default=-1)

    def below(self, joint: int) -> list[int]:
        """The places under a place."""
        return [deeper for child in self.children[joint] for deeper in (child, *self.below(child))]

    def middle(self, first: int, second: int) -> np.ndarray:
        return (self.positions[first] + self.positions[second]) / 2

    def bones_from(self, top: int) -> list[tuple[int, float, int]]:
        """Each end, length and number of joints passed, of the long bones that start here and never bend."""
        found, paths = (
            [],
            [(child, self.positions[child] - self.positions[top], 0) for child in self.children[top]],
        )
        while paths:
            end, direction, skipped = paths.pop()
            if (size := self.distance(top, end)) > 0.15 * self.size:
                found.append((end, size, skipped))
            for child in self.children[end] if skipped < 4 else []:
                if dot(unit(direction), unit(self.positions[child] - self.positions[end])).min() > 0.998:
                    paths.append((child, direction, skipped + 1))
        return found


def recognise(tree: Tree, given: dict[int, int]) -> dict[int, int]:
    """The file's joint for each of `skeleton.COMMON`, and for the toes if it has any.

    Args:
        given: Joints that are settled already. A limb that has one of them must agree with it.
    """
    rig = dict(given)
    if not set(skeleton.COMMON[1:]) <= set(given):
        rig = _limbs(tree, given) | given
    if skeleton.HEAD not in rig:
        rig[skeleton.HEAD] = _head(tree, rig)
    for ankle in (17, 21):
        if ankle + 1 not in rig and (toe := _toe(tree, rig[ankle])) is not None:
            rig[ankle + 1] = toe
    return rig


def spine(tree: Tree, rig: dict[int, int]) -> list[int]:
    """The joints that lead to the head and lie clearly between it and the hips."""
    hips, head = tree.middle(rig[15], rig[19]), rig[skeleton.HEAD]
    whole = np.median(length(tree.positions[head] - hips))
    fork = max(tree.fork(rig[15], head), 0)
    places = [joint for joint in tree.lines[head][:-1] if joint > fork and tree.place[joint] == joint]
    return [j for j in places if 0.2 * whole < np.median(length(tree.positions[j] - hips)) < 0.97 * whole]


def _refusal(tree: Tree, reason: str) -> KineLMError:
    return KineLMError(
        f"{tree.bvh.name}: the rig is not recognised as humanoid: {reason}. "
        "If it is one, name its joints with --joint-map."
    )


def _pairs(tree: Tree) -> list[tuple[_Limb, _Limb, float]]:
    """Limbs that mirror each other, with how far they are from doing so exactly."""
    bones = {top: tree.bones_from(top) for top in set(tree.place)}
    limbs = [
        _Limb((top, middle, end), (upper, lower), first + second)
        for top in sorted(bones)
        for middle, upper, first in bones[top]
        for end, lower, second in bones[middle]
        if 0.5 < upper / lower < 2
    ]
    pairs = []
    for one, other in combinations(sorted(limbs, key=lambda limb: -min(limb.bones))[:_MAX_LIMBS], 2):
        uneven = float(np.abs(np.log(np.divide(one.bones, other.bones))).sum())
        tops = one.joints[0], other.joints[0]
        if uneven < 0.5 and (fork := tree.fork(*tops)) not in (-1, *tops):
            reach = [tree.distance(fork, top) for top in tops]
            uneven += abs(reach[0] - reach[1]) / sum(one.bones) + 0.1 * (one.skipped + other.skipped)
            # A limb starts near the trunk: a forearm and a hand are not an arm.
            stalk = tree.depths[tops[0]] - tree.depths[fork]
            uneven += 2 * max(stalk / sum(one.bones) - 0.8, 0)
            # A twist bone may end where a hand or foot starts, but nothing hangs from it.
            uneven += 0.1 * sum(not tree.bvh.channels[limb.joints[2]] for limb in (one, other))
            uneven += 0.1 * sum(not tree.children[limb.joints[2]] for limb in (one, other))
            pairs.append((one, other, uneven))
    return sorted(pairs, key=lambda pair: pair[2])[:_MAX_LIMBS]


def _limbs(tree: Tree, given: dict[int, int]) -> dict[int, int]:
    pairs, fits = _pairs(tree), []
    widths = [tree.distance(one.joints[0], other.joints[0]) for one, other, _ in pairs]
    middles = [tree.middle(one.joints[0], other.joints[0]) for one, other, _ in pairs]
    for low, (*legs, leg_cost) in enumerate(pairs):
        thigh, shin = np.mean([limb.bones for limb in legs], 0)
        leg = thigh + shin
        for high, (*arms, arm_cost) in enumerate(pairs):
            upper, lower = np.add(arms[0].bones, arms[1].bones) / 2 / leg
            if not 0.35 < upper + lower < 1.05 or not _apart(tree, legs, arms):
                continue
            trunk = max(np.median(length(middles[high] - middles[low])) / leg, 1e-6)
            cost = np.abs(np.log([thigh / shin, upper / _UPPER_ARM, lower / _FOREARM, trunk / _TRUNK])).sum()
            cost += 2 * abs(widths[high] / leg - _SHOULDER_WIDTH) + 2 * abs(widths[low] / leg - _HIP_WIDTH)
            if cost < _WORST_FIT:
                fits.append((cost + leg_cost + arm_cost, low, high))
    for _, low, high in sorted(fits):
        if (rig := _sides(tree, pairs[low][:2], pairs[high][:2], given)) is not None:
            return rig
    raise _refusal(
        tree, "it has no two arms and two legs of human proportions" + " that fit the map" * bool(given)
    )


def _apart(tree: Tree, legs: list[_Limb], arms: list[_Limb]) -> bool:
    return not any(
        leg.joints[0] in tree.lines[arm.joints[2]] or arm.joints[0] in tree.lines[leg.joints[2]]
        for leg in legs
        for arm in arms
    )


def _sides(
    tree: Tree, legs: tuple[_Limb, _Limb], arms: tuple[_Limb, _Limb], given: dict[int, int]
) -> dict[int, int] | None:
    """Left and right, from the way that knees bend and feet point. None if `given` names other limbs."""
    at = tree.positions
    across = unit(at[legs[0].joints[0]] - at[legs[1].joints[0]])
    if dot(across, at[arms[0].joints[0]] - at[arms[1].joints[0]]).mean() < 0:
        arms = arms[::-1]
    leftward = 0.0
    for hip, knee, ankle in (limb.joints for limb in legs):
        shin = unit(at[ankle] - at[knee])
        leftward += dot(np.cross(unit(at[knee] - at[hip]), shin), across).mean()
        if (toe := _toe(tree, ankle)) is not None:
            leftward += dot(np.cross(unit(at[toe] - at[ankle]), shin), across).mean()
    for left in (0, 1) if leftward > 0 else (1, 0):
        limbs = {19: legs[left], 15: legs[1 - left], 12: arms[left], 8: arms[1 - left]}
        rig = {first + step: limb.joints[step] for first, limb in limbs.items() for step in range(3)}
        named = [joint for joint in given if joint in rig]
        if not named and abs(leftward) < 0.02:
            raise _refusal(tree, "with straight knees and no feet, left cannot be told from right")
        if all(
            tree.fork(given[j], rig[j]) >= rig[max(first for first in limbs if first <= j)] for j in named
        ):
            return rig
    return None


def _toe(tree: Tree, ankle: int) -> int | None:
    """The farthest child of the ankle, by preference one that leads on, unlike a heel."""
    children = tree.children[tree.place[ankle]]
    return max(children, key=lambda j: (bool(tree.children[j]), tree.distance(ankle, j)), default=None)


def _head(tree: Tree, rig: dict[int, int]) -> int:
    """The last joint of the chain that climbs from between the shoulders, short of the top of the skull."""
    at, leg = tree.positions, tree.distance(rig[15], rig[16]) + tree.distance(rig[16], rig[17])
    shoulders = tree.middle(rig[8], rig[12])
    back = shoulders - tree.middle(rig[15], rig[19])
    leg = max(leg, float(np.median(length(back))) / _TRUNK)
    trunk = basis(2, back, 1, at[rig[12]] - at[rig[8]])
    seen = np.median(np.einsum("tij,nti->ntj", trunk, at - shoulders), 1) / leg
    limbs = {joint for first in (8, 12, 15, 19) for joint in tree.lines[rig[first]]}

    def climbs(joint: int) -> list[int]:
        """Children that are joints of a neck, nearest to the usual place of a head first."""
        steps = [
            child
            for child in tree.children[joint]
            if tree.bvh.channels[child]
            and child not in (rig[8], rig[12])
            and tree.fork(child, rig[8]) != child
            and tree.fork(child, rig[12]) != child
            and abs(seen[child, 1]) < 0.15
            and np.median(length(at[child] - shoulders)) < 0.36 * leg
            and (joint in limbs or seen[child, 2] - seen[joint, 2] > 0.3 * tree.distance(joint, child) / leg)
        ]
        return sorted(steps, key=lambda j: min(length(seen[k] - (0, 0, 0.2)) for k in (j, *tree.below(j))))

    chest = tree.place[tree.fork(rig[8], rig[12])]
    starts = [tree.place[joint] for joint in tree.lines[chest][::-1][:3]]
    head = next((steps[0] for start in starts if (steps := climbs(start))), None)
    while head is not None and (steps := climbs(head)) and len(tree.children[head]) == 1:
        head = steps[0]
    if head is None or seen[head, 2] < -0.05:
        raise _refusal(tree, "it has no head above the shoulders")
    return head
