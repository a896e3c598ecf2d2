"""The part of a user's paths and video that leads up to a forecast. Nothing later is read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from kinelm.data.paths.tracks import LONGEST_GAP, Tracks, resample
from kinelm.errors import KineLMError
from kinelm.records import Video
from kinelm.records.paths import Paths


def walker_index(paths: Paths, walker: str | None) -> int:
    if walker is None and len(paths.walkers) == 1:
        return 0
    name = str(walker)
    if name not in paths.walkers:
        # ETH/UCY files write walker 9 as 9.0.
        with suppress(ValueError):
            name = f"{float(name):.15g}"
    if name not in paths.walkers:
        problem = "has several walkers" if walker is None else f"has no walker {walker}"
        names = ", ".join(paths.walkers[:8]) + f" and {len(paths.walkers) - 8} more" * (
            len(paths.walkers) > 8
        )
        raise KineLMError(f"{paths.name} {problem}. Choose with --walker: {names}.")
    return paths.walkers.index(name)


def recent_tracks(paths: Paths, index: int, at: float | None, pace: dict[str, Any]) -> tuple[Tracks, float]:
    """Everyone's points up to now, with the walker's track last, and the time of its last point."""
    own, interval = paths.time[paths.walker == index], pace["interval"]
    gap, span = max(LONGEST_GAP, 2 * interval), (pace["observed"] - 1) * interval
    if at is not None and not own[0] <= at <= own[-1] + gap:
        raise KineLMError(
            f"--at is {at}, and the walker in {paths.name} is seen from {own[0]:.2f} to {own[-1]:.2f} s."
        )
    now = float(own[-1] if at is None else own[own <= at + 1e-6][-1])
    if at is not None and at - now > gap:
        raise KineLMError(
            f"--at is {at}, and the walker in {paths.name} was last seen at {now:.2f} s. Give that."
        )
    rows = np.flatnonzero((paths.time <= now) & (paths.time >= now - span - gap))
    order = np.where(paths.walker[rows] == index, len(paths.walkers), paths.walker[rows])
    rows = rows[np.argsort(order, kind="stable")]
    seen = Paths(paths.time[rows], paths.points[rows], np.sort(order), (), paths.name)
    tracks = resample(_caught_up(seen, now, gap), interval, now)
    if (known := int((tracks.track == tracks.track[-1]).sum())) < pace["observed"]:
        raise KineLMError(
            f"{paths.name}: the history is too short. The model needs {span:g} s ({pace['observed']} points, "
            f"{interval} s apart) with no gap over {gap:g} s, and up to {now:.2f} s there are {known} of them."
        )
    return tracks, now


def _caught_up(paths: Paths, now: float, gap: float) -> Paths:
    """Walkers may be sampled at different moments. Those whose next sample is not yet due go straight on to now."""
    last = np.flatnonzero(np.r_[np.diff(paths.walker) != 0, True])
    last = last[(last > 0) & (paths.walker[last - 1] == paths.walker[last])]
    period = paths.time[last] - paths.time[last - 1]
    share = (now - paths.time[last]) / period
    behind = (share > 0) & (share < 0.999) & (period <= gap)
    last, share = last[behind], share[behind, None]
    points = paths.points[last] + (paths.points[last] - paths.points[last - 1]) * share
    return replace(
        paths,
        time=np.insert(paths.time, last + 1, now),
        points=np.insert(paths.points, last + 1, points, 0),
        walker=np.insert(paths.walker, last + 1, paths.walker[last]),
    )


def excerpt(video: Video, start: float, end: float) -> Video:
    """The frames around these times, so that a long video costs no more features than a short one."""

    def frames() -> Iterator[Any]:
        # The first frame stays, so that a video that ends too soon still has one.
        early = takewhile(lambda frame: frame[0] <= end + 0.01, video.decode())
        return (frame for n, frame in enumerate(early) if not n or frame[0] >= start - 1)

    return Video(frames, video.name)
