"""Several people in one world and on one clock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinelm.errors import KineLMError
from kinelm.records.clip import Stream
from kinelm.records.keypoints import LAYOUTS, find
from kinelm.records.sampling import neighbours

#: The most keypoints in a group, over all people and frames: 22 bodies for two hours at 10 fps.
MAX_KEYPOINTS = 40_000_000
#: Seconds without a frame after which nobody counts as seen, unless the frames are always that far apart.
_GAP = 1.0
#: What the diagonal of a typical person's box in an image is scaled to, so that speeds resemble metres a second.
_DIAGONAL = 1.6


@dataclass(frozen=True, eq=False)
class Group:
    """Keypoints of people who may enter and leave.

    Attributes:
        time: (T,) increasing seconds.
        keypoints: (people, T, keypoints, 3) metres in the library's frame, or (people, T, keypoints, 2)
            pixels with Y down. NaN where a keypoint, or a whole person, is not seen.
        layout: The name of each keypoint.
        names: What questions and answers call each person.
        video: Features of a video's frames, on the same clock.
        image_model: The model that gave those features.
        source: What messages call the group.
    """

    time: np.ndarray
    keypoints: np.ndarray
    layout: tuple[str, ...]
    names: tuple[str, ...]
    video: Stream | None = None
    image_model: str | None = None
    source: str = "group"

    def __post_init__(self) -> None:
        shape = (len(self.names), len(self.time), len(self.layout))
        if not all(shape) or self.keypoints.shape not in ((*shape, 2), (*shape, 3)):
            raise KineLMError(
                f"{self.source}: keypoints have the shape {self.keypoints.shape}. For {shape[0]} names, {shape[1]} "
                f"times and {shape[2]} keypoints it must be ({', '.join(map(str, shape))}, 2 or 3), and not empty."
            )
        if not all(name.strip() for name in self.names):
            raise KineLMError(f"{self.source}: a person's name is empty. Give one to each.")
        name, count = Counter(name.lower() for name in self.names).most_common(1)[0]
        if count > 1:
            raise KineLMError(f"{self.source}: each person needs a name of their own. Rename {name!r}.")

    @property
    def dimensions(self) -> int:
        return self.keypoints.shape[-1]

    @property
    def present(self) -> np.ndarray:
        """(people, T): True where any keypoint of a person is seen."""
        return np.isfinite(self.keypoints).all(-1).any(-1)

    def sample(self, time: np.ndarray) -> "Group":
        """The group at other times. Nobody is seen outside its own times, or in a gap between them."""
        before, after, weight = neighbours(self.time, time)
        early = self.keypoints[:, before]
        keypoints = early + (self.keypoints[:, after] - early) * weight[:, None, None].astype(early.dtype)
        usual = float(np.median(np.diff(self.time))) if len(self.time) > 1 else 0.0
        outside = (time < self.time[0] - 1e-3) | (time > self.time[-1] + 1e-3)
        keypoints[:, outside | (self.time[after] - self.time[before] > max(_GAP, 2 * usual))] = np.nan
        return replace(self, time=time, keypoints=keypoints)

    def at_rate(self, rate: float, start: float | None = None, end: float | None = None) -> "Group":
        """The group at `rate` frames a second, whole or between two times."""
        start, end = self.time[0] if start is None else start, self.time[-1] if end is None else end
        time = _ticks(start, end, rate, self.keypoints[:, 0, :, 0].size, self.source)
        same = len(time) == len(self.time) and np.abs(time - self.time).max() < 1e-6
        return self if same else self.sample(time)

    def in_layout(self, layout: Sequence[str]) -> "Group":
        """These keypoints of each person, in this order."""
        if tuple(layout) == self.layout:
            return self
        places = find(layout, self.layout)
        if missing := [name for name, place in zip(layout, places, strict=True) if place is None]:
            raise KineLMError(
                f"{self.source}: the model does not know this layout, which lacks {', '.join(missing[:6])}. "
                "Check --layout, or train a model on this one."
            )
        return replace(self, keypoints=np.take(self.keypoints, np.array(places), 2), layout=tuple(layout))

    def normalised(self) -> np.ndarray:
        """Float32 keypoints around the origin. Pixels are turned Y up and scaled by a typical person's size."""
        points = self.keypoints
        seen = np.isfinite(points).all(-1)
        if not seen.any():
            return points.astype(np.float32)
        centre = points[seen].mean(0)
        centre[2:] = 0
        points = points - centre
        if self.dimensions == 2:
            bodies = points[seen.any(-1)]
            size = np.median(np.linalg.norm(np.fmax.reduce(bodies, 1) - np.fmin.reduce(bodies, 1), axis=-1))
            points = points * (1, -1) * (_DIAGONAL / size if size > 0 else 1)
        return points.astype(np.float32)


def join(parts: Sequence[Group], source: str = "group") -> Group:
    """One group from parts on one clock, at their highest rate up to 30 fps, with the keypoints that all have."""
    if len(parts) == 1:
        return parts[0]
    first, *later = sorted(parts, key=lambda part: part.time[0])
    latest = first
    for part in later:
        if part.time[0] >= latest.time[-1] and part.time[0] > latest.time[0]:
            raise KineLMError(
                f"{latest.source} ends at {latest.time[-1]:.2f} s and {part.source} starts at {part.time[0]:.2f} s, "
                "so they do not overlap in time. Put the files of a group on one clock."
            )
        if part.dimensions != first.dimensions:
            raise KineLMError(f"Of {first.source} and {part.source}, one is 2D and one 3D. Give one kind.")
        latest = max(latest, part, key=lambda known: known.time[-1])
    names = sorted({name for part in parts for name in part.layout})
    layout = [name for name in names if all(find([name], part.layout) != [None] for part in parts)]
    if not layout:
        raise KineLMError(f"{source}: the files have no keypoint in common. Use one of {', '.join(LAYOUTS)}.")
    step = min((np.median(np.diff(part.time)) for part in parts if len(part.time) > 1), default=1.0)
    people = tuple(name for part in parts for name in part.names)
    time = _ticks(first.time[0], latest.time[-1], min(1 / step, 30), len(people) * len(layout), source)
    keypoints = np.concatenate([part.in_layout(layout).sample(time).keypoints for part in parts])
    return Group(time, keypoints, tuple(layout), people, source=source)


def _ticks(start: float, end: float, rate: float, per_frame: int, source: str) -> np.ndarray:
    count = int((end - start) * rate + 1e-3) + 1
    if count * per_frame > MAX_KEYPOINTS:
        raise KineLMError(
            f"{source}: {count:,} frames of {per_frame:,} keypoints are over the limit of {MAX_KEYPOINTS:,}. "
            "Cut it shorter, and check that times are in seconds."
        )
    return start + np.arange(count) / rate
