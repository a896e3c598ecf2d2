"""Loops of single actions, cut from recorded clips. Measurements decide the action, so no caption is needed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinelm.data.corpus import RATE, StoredClip
from kinelm.data.rooms.room import turned
from kinelm.geometry import skeleton

ACTIONS = ("stand", "walk", "run", "jump", "bend", "gesture")
#: For each action that travels: frames of one stride, and metres a second.
GAITS = {"walk": (range(26, 44), (0.7, 1.8)), "run": (range(17, 28), (2.2, 4.5))}
#: Loops of one action that a clip gives at most.
_PER_CLIP = 6
_HEAD, _WRISTS, _ANKLES, _RIGHT, _LEFT, _HIPS = 0, [3, 6], [9, 12], [1, 7], [4, 10], [7, 10]
_MIRRORED = [skeleton.COMMON.index(skeleton.MIRRORED[joint]) for joint in skeleton.COMMON]


@dataclass(frozen=True, eq=False)
class Loop:
    """An action that repeats without a seam.

    Attributes:
        joints: (frames, 13, 3) metres in the layout body13, facing +X, around a point that moves with the person.
        speed: Metres a second of that point along +X. Zero for an action on the spot.
    """

    joints: np.ndarray
    speed: float

    def play(self, time: np.ndarray, mirrored: bool) -> np.ndarray:
        """(T, 13, 3) joints at some seconds from the loop's start."""
        joints = self.joints[(time * RATE).round().astype(int) % len(self.joints)]
        return joints[:, _MIRRORED] * (1, -1, 1) if mirrored else joints


#: By action, the loops of each performer.
Repertoire = dict[str, list[list[Loop]]]


def repertoire(clips: Sequence[StoredClip]) -> Repertoire:
    """Every loop in some clips. An action that nobody does is left out."""
    found: dict[str, dict[tuple[str, str], list[Loop]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        joints = clip.read().motion.joints[:, skeleton.COMMON]
        for action, loop in loops(joints, clip.offsets):
            found[action][clip.source, clip.subject].append(loop)
    return {action: list(found[action].values()) for action in ACTIONS if action in found}


def loops(joints: np.ndarray, offsets: np.ndarray) -> Iterator[tuple[str, Loop]]:
    """The actions in (T, 13, 3) joints at the corpus's rate, for a body with these (23, 3) offsets."""
    leg = float(np.abs(offsets[16:18, 2]).sum()) + 0.07
    upright = joints[:, _HEAD, 2] / (leg + offsets[1:7, 2].sum())
    for action, (lengths, speeds) in GAITS.items():
        yield from ((action, loop) for loop in _strides(joints, upright, lengths, speeds))
    if len(joints) > RATE:
        yield from _on_the_spot(joints, upright, leg)


def _forward(joints: np.ndarray) -> np.ndarray:
    """The level direction that hips and shoulders face, as complex numbers of unit length."""
    across = (joints[..., _LEFT, :2] - joints[..., _RIGHT, :2]).sum(-2)
    return np.exp(1j * np.arctan2(-across[..., 0], across[..., 1]))


def _strides(
    joints: np.ndarray, upright: np.ndarray, lengths: range, speeds: tuple[float, float]
) -> Iterator[Loop]:
    """Straight, upright strides that end in the pose they began with."""
    centre, forward = joints[:, _HIPS].mean(1) * (1, 1, 0), _forward(joints)
    poses, apart = joints - centre[:, None], np.abs((joints[:, 9, :2] - joints[:, 12, :2]) @ (1, 1j))
    seams, best = np.full(len(joints), np.inf), np.zeros(len(joints), int)
    for length in (length for length in lengths if length < len(joints)):
        travel = (centre[length:, :2] - centre[:-length, :2]) @ (1, 1j)
        speed = np.abs(travel) * RATE / length
        facing = sliding_window_view(forward, length + 1).mean(1)
        fits = (
            (speeds[0] < speed)
            & (speed < speeds[1])
            & ((travel * facing.conj()).real > 0.93 * np.abs(travel))
        )
        fits &= sliding_window_view(upright, length + 1).min(1) > 0.85
        fits &= sliding_window_view(apart, length + 1).max(1) > 0.4
        seam = np.where(fits, np.linalg.norm(poses[length:] - poses[:-length], axis=-1).mean(1), np.inf)
        better = np.flatnonzero(seam < seams[:-length])
        seams[better], best[better] = seam[better], length
    for start in _apart(np.where(seams < 0.06, -seams, -np.inf)):
        stride = joints[start : start + best[start] + 1]
        travel = centre[start + best[start]] - centre[start]
        # Taking out each joint's own travel closes the seam as well.
        stride = stride - np.linspace(0, 1, len(stride))[:, None, None] * (stride[-1] - stride[0])
        speed = np.linalg.norm(travel) * RATE / best[start]
        yield Loop(_facing_x(stride[:-1], np.arctan2(travel[1], travel[0])), float(speed))


def _on_the_spot(joints: np.ndarray, upright: np.ndarray, leg: float) -> Iterator[tuple[str, Loop]]:
    """Seconds in which a person stays in one place and faces one way. They play forwards, then backwards."""

    def spans(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, RATE, axis=0)

    hips, facing = joints[:, _HIPS].mean(1), spans(_forward(joints)).mean(-1)
    reach = np.linalg.norm(np.ptp(spans(joints), axis=-1), axis=-1)
    lift = spans(joints[:, _ANKLES, 2].min(1))
    stays = (np.abs(facing) > 0.93) & (np.ptp(spans(hips[:, :2]), axis=-1).max(1) < 0.3)
    planted = stays & (reach[:, _ANKLES].max(1) < 0.15) & (lift.max(1) < 0.2)
    tall, hands = spans(upright).min(1) > 0.88, reach[:, _WRISTS].max(1)
    lowered = spans(joints[:, _HEAD, 2] - joints[:, _WRISTS, 2].max(1)).min(1) > 0.35
    flight = lift[:, RATE // 2] - np.maximum(lift[:, : RATE // 2].min(1), lift[:, RATE // 2 :].min(1))
    rules = {
        "stand": (planted & tall & lowered & (reach.max(1) < 0.15), -reach.max(1)),
        "jump": (stays & (flight > 0.15) & (spans(hips[:, 2]).max(1) > leg + 0.1), flight),
        "bend": (planted & (spans(upright).mean(1) < 0.68) & (spans(upright).min(1) > 0.25), -hands),
        "gesture": (planted & tall & (hands > 0.45), hands),
    }
    for action, (fits, merit) in rules.items():
        for start in _apart(np.where(fits, merit, -np.inf)):
            second = _facing_x(joints[start : start + RATE], float(np.angle(facing[start])))
            yield action, Loop(np.concatenate([second, second[-2:0:-1]]), 0.0)


def _apart(merit: np.ndarray) -> Iterator[int]:
    """The frames of highest finite merit, at least half a second from each other."""
    for _ in range(_PER_CLIP):
        if np.isfinite(merit[frame := int(merit.argmax())]):
            yield frame
            merit[max(frame - RATE // 2, 0) : frame + RATE // 2] = -np.inf


def _facing_x(joints: np.ndarray, heading: float) -> np.ndarray:
    return turned(joints - joints[:, _HIPS].mean((0, 1)) * (1, 1, 0), -heading).astype(np.float32)
