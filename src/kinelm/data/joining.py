"""Joins short clips end to start, where their poses and paces match.

Most captured walks and runs end within seconds, at the edge of the studio. Trained on those alone, a model
never sees someone carry on, and learns that a short past means a run or a jump.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache

import numpy as np
import torch

from kinelm.data import corpus
from kinelm.data.corpus import RATE, StoredClip
from kinelm.geometry import kinematics, skeleton
from kinelm.geometry.placement import join
from kinelm.geometry.rotations import from_quaternions, heading, to_quaternions, turn, yaw
from kinelm.records import Caption, Motion

#: Seconds. Clips shorter than this are joined, until the chain is at least this long.
LENGTH = 12.0
#: Chains per clip, and the nearest clips among which each link is drawn.
VARIANTS, _NEAREST = 2, 6
#: Frames at a clip's start and end where a link may be.
_EDGE = 20
#: Metres, as a root mean square over joints and their travel in `_AHEAD` seconds. Worse matches are not linked.
_WORST, _AHEAD = 0.12, 0.25
_MOST_CLIPS = 2000


@dataclass(frozen=True, eq=False)
class Chain(StoredClip):
    """Joined clips on the first one's body. No room or stream fits them."""

    rows: np.ndarray

    def frames(self) -> np.ndarray:
        return self.rows


class Joiner:
    """Chains that start with a given clip, and go on with any of `clips`."""

    def __init__(self, clips: list[StoredClip]) -> None:
        self.clips = clips
        short = [n for n, clip in enumerate(clips) if 2 * _EDGE < clip.frame_count < LENGTH * RATE]
        self.places = {n: place for place, n in enumerate(short[:: len(short) // _MOST_CLIPS + 1])}

    def chain(self, index: int, variant: int) -> StoredClip:
        """The clip itself if it is long, or if nothing matches its end."""
        return _chain(self, index, variant) if index in self.places else self.clips[index]

    @cached_property
    def edges(self) -> tuple[torch.Tensor, torch.Tensor]:
        """What is matched at each short clip's first and last frames: (clips, _EDGE, values) each."""
        ends = [*range(_EDGE + 1), *range(-_EDGE - 1, 0)]
        root, local = _body(np.stack([self.clips[index].frames()[ends] for index in self.places]))
        offsets = torch.tensor(skeleton.OFFSETS).float()
        pose = kinematics.positions(kinematics.to_world(local), offsets)[:, :, skeleton.COMMON]
        travel = (pose + root[:, :, None]).diff(dim=1) * RATE * _AHEAD
        values = turn(torch.cat([pose[:, :-1], travel], 2), -heading(local[:, :-1, :1]))
        values = values.flatten(2) / values.shape[2] ** 0.5
        return values[:, :_EDGE], values[:, -_EDGE:]

    def link(self, index: int, rng: np.random.Generator) -> tuple[int, int, int] | None:
        """The frame at which to leave a clip, the clip to go on with, and the frame at which to enter it."""
        starts, ends = self.edges
        apart = torch.cdist(starts.flatten(0, 1), ends[self.places[index]]).view(len(starts), -1)
        best, where = apart.min(1)
        near = [place for place in best.argsort()[:_NEAREST].tolist() if best[place] < _WORST]
        if not near:
            return None
        place = near[rng.integers(len(near))]
        enter, leave = divmod(int(where[place]), _EDGE)
        return self.clips[index].frame_count - _EDGE - 1 + leave, list(self.places)[place], enter


@lru_cache(maxsize=2048)
def _chain(joiner: Joiner, index: int, variant: int) -> StoredClip:
    first, rng = joiner.clips[index], np.random.default_rng((index, variant))
    roots: list[torch.Tensor] = []
    locals_: list[torch.Tensor] = []
    captions: list[Caption] = []
    enter = count = 0
    while True:
        clip = joiner.clips[index]
        link = joiner.link(index, rng) if count + clip.frame_count - enter < LENGTH * RATE else None
        if link is None and not roots:
            return first
        leave = link[0] if link else clip.frame_count - 1
        root, local = _body(np.array(clip.frames()[enter : leave + 1]))
        root = root * float(_leg(first) / _leg(clip))
        if roots:
            root, local = _carried_on(roots[-1][-1], locals_[-1][-1], root, local)
        shift = (max(count - 1, 0) - enter) / RATE
        for caption in clip.captions:
            start, end = max(caption.start, enter / RATE), min(caption.end, leave / RATE)
            captions += [Caption(start + shift, end + shift, caption.text)] * (end > start)
        roots.append(root)
        locals_.append(local)
        count += len(root)
        if link is None:
            break
        _, index, enter = link

    rotations = to_quaternions(torch.cat(locals_)).numpy()
    motion = Motion(np.arange(count) / RATE, torch.cat(roots).double().numpy(), rotations, first.offsets)
    alone = replace(first, frame_count=count, captions=captions, questions=[], scenes=[], streams=[])
    points = motion.three_points()
    rows = corpus.frame_rows(motion.root, rotations, points.positions, points.rotations)
    return Chain(**{part.name: getattr(alone, part.name) for part in fields(alone)}, rows=rows)


def _carried_on(
    last_root: torch.Tensor, last: torch.Tensor, root: torch.Tensor, local: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """A piece, moved so that its first frame is the chain's last, and without that frame."""
    since, angle = torch.arange(len(root)) / RATE, heading(last[0]) - heading(local[0, 0])
    local[:, 0] = yaw(angle) @ local[:, 0]
    moved = turn(root - root[0], angle) + last_root
    # A difference in height must fade, or it would add up from link to link.
    moved[:, 2] = torch.lerp(moved[:, 2], root[:, 2], (since / (_EDGE / RATE)).clamp_max(1))
    return moved[1:], join(last, local, since)[1:]


def _body(rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    frames = torch.from_numpy(rows)
    return frames[..., corpus.ROOT], from_quaternions(frames[..., corpus.ROTATIONS].unflatten(-1, (-1, 4)))


def _leg(clip: StoredClip) -> float:
    return -clip.offsets[skeleton.FEET[0] - 1 : skeleton.FEET[0] + 1, 2].sum()
