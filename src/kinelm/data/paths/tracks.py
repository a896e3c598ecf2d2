"""Paths at a model's pace: unbroken runs of evenly timed points, from any number of scenes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kinelm.errors import KineLMError
from kinelm.records import Stream
from kinelm.records.paths import Paths
from kinelm.records.sampling import neighbours

#: Seconds. A path breaks at a gap longer than this and than two steps. A frame of video is shown for as long.
LONGEST_GAP = 2.0
#: The most neighbours, and their greatest distance in metres.
NEIGHBOURS, _NEAR = 6, 5.0
MOST_POINTS = 20_000_000


@dataclass(frozen=True, eq=False)
class Tracks:
    """N points, in order of track and then of time.

    Attributes:
        points: (N, 2) metres.
        track: (N,) numbers that never decrease. Each row of a track is one step after the one before.
        tick: (N,) steps on the scene's clock.
        scene: (N,) numbers. Walkers of one scene can be each other's neighbours.
        frame: (N,) rows of `video`: the latest frame at each point, or -1.
        video: (frames, width) image features.
        rationales: Written by a vision-language model, by the last observed row of their window.
    """

    points: np.ndarray
    track: np.ndarray
    tick: np.ndarray
    scene: np.ndarray
    frame: np.ndarray
    video: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    rationales: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    def same_track(self, rows: np.ndarray, offsets: np.ndarray | int) -> np.ndarray:
        """Whether each row's track has a point so many steps later."""
        other = rows + offsets
        inside = (rows >= 0) & (other >= 0) & (other < len(self))
        return inside & (self.track[other * inside] == self.track[rows])

    def windows(self, observed: int, steps: int) -> np.ndarray:
        """Every row that ends `observed` points of its track, and has `steps` more after it."""
        rows = np.arange(len(self))
        return rows[self.same_track(rows, 1 - observed) & self.same_track(rows, steps)]

    @cached_property
    def nearest(self) -> np.ndarray:
        """(N, 6) rows of the others nearest to each point at its time, or -1."""
        from scipy.spatial import KDTree

        moment = np.unique(self.scene * (np.ptp(self.tick) + 1) + self.tick, return_inverse=True)[1]
        places = np.column_stack([self.points, 2 * _NEAR * moment])
        found = KDTree(places).query(places, NEIGHBOURS + 1, distance_upper_bound=_NEAR)[1]
        # Two walkers may stand on one spot, so a point is not always first among its own results.
        found[(found == np.arange(len(self))[:, None]) | (found == len(self))] = -1
        return np.take_along_axis(found, np.argsort(found < 0, 1, kind="stable"), 1)[:, :NEIGHBOURS]

    def with_video(self, video: Stream, start: float, interval: float) -> "Tracks":
        """With features whose clock reads `start` at tick 0. No point is shown a later frame."""
        time = start + self.tick * interval
        frame = np.searchsorted(video.time, time + 1e-3) - 1
        frame[time - video.time[frame] > LONGEST_GAP] = -1
        return replace(self, frame=frame, video=np.asarray(video.values, np.float16))


def resample(paths: Paths, interval: float, origin: float) -> Tracks:
    """One scene's paths at `origin` plus whole multiples of `interval` seconds, interpolated linearly."""
    ticks = (paths.time - origin) / interval
    breaks = (np.diff(paths.walker) != 0) | (np.diff(paths.time) > max(LONGEST_GAP, 2 * interval))
    run = np.r_[0, breaks.cumsum()]
    starts, ends = np.flatnonzero(np.r_[True, breaks]), np.flatnonzero(np.r_[breaks, True])
    first, last = np.ceil(ticks[starts] - 1e-3), np.floor(ticks[ends] + 1e-3)
    if (last - first + 1).sum() > MOST_POINTS:
        raise KineLMError(f"{paths.name}: gives over {MOST_POINTS:,} points, which is the limit. Split it.")
    counts = (last - first + 1).astype(np.int64)
    track = np.repeat(np.arange(len(counts)), counts)
    tick = (first - (counts.cumsum() - counts))[track].astype(np.int64) + np.arange(len(track))
    # Laid end to end, all runs are interpolated in one go.
    shift = np.r_[0, (ticks[ends] - ticks[starts] + 1).cumsum()[:-1]] - ticks[starts]
    wanted = tick.clip(ticks[starts][track], ticks[ends][track]) + shift[track]
    before, after, weight = neighbours(ticks + shift[run], wanted)
    points = paths.points[before] + (paths.points[after] - paths.points[before]) * weight[:, None]
    return Tracks(points, track, tick, np.zeros_like(tick), np.full_like(tick, -1))


def join(scenes: list[Tracks]) -> Tracks:
    """Single scenes as one."""
    tracks, frames, rows = (
        np.cumsum([0, *sizes])
        for sizes in zip(*[(s.track.max(initial=0) + 1, len(s.video), len(s)) for s in scenes], strict=True)
    )
    videos = [scene.video for scene in scenes if len(scene.video)]
    return Tracks(
        np.concatenate([scene.points for scene in scenes]),
        np.concatenate([scene.track + first for scene, first in zip(scenes, tracks, strict=False)]),
        np.concatenate([scene.tick for scene in scenes]),
        np.repeat(np.arange(len(scenes)), [len(scene) for scene in scenes]),
        np.concatenate(
            [np.where(s.frame < 0, -1, s.frame + n) for s, n in zip(scenes, frames, strict=False)]
        ),
        np.concatenate(videos or [scenes[0].video]),
        {
            int(n + row): text
            for s, n in zip(scenes, rows, strict=False)
            for row, text in s.rationales.items()
        },
    )
