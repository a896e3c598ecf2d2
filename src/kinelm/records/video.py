"""Egocentric video."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError

#: Seconds by which a frame may come early for a tick, as containers round times to milliseconds.
_EARLY = 1e-3


@dataclass(frozen=True, eq=False)
class Video:
    """Frames that are decoded as they are asked for. Times are seconds from the first frame.

    Attributes:
        decode: Starts a pass that yields each frame's time and a function that gives its pixels.
        name: What messages call this video.
        duration: Seconds, where the file states it.
        path: The file that holds exactly these frames, whose content identifies their cached features.
    """

    decode: Callable[[], Iterator[tuple[float, Callable[[], np.ndarray]]]]
    name: str = "video"
    duration: float | None = None
    path: Path | None = None

    @classmethod
    def of(cls, time: Sequence[float] | np.ndarray, images: Sequence[np.ndarray] | np.ndarray) -> "Video":
        """A video of (T,) increasing times and T images (height, width, 3) in uint8 RGB."""
        if not 0 < len(time) == len(images):
            raise KineLMError(f"A video needs one time for each image, not {len(time)} for {len(images)}.")
        pairs = [(float(t - time[0]), partial(images.__getitem__, index)) for index, t in enumerate(time)]
        return cls(partial(iter, pairs), duration=pairs[-1][0])

    def frames(self, rate: float | None = None) -> Iterator[tuple[float, np.ndarray]]:
        """Times and upright (height, width, 3) uint8 RGB images: all, or the first from each 1 / rate s."""
        if rate is not None and not 0 < rate < math.inf:
            raise KineLMError(f"{self.name}: the frame rate must be a positive number, not {rate}.")
        due = -math.inf
        for time, pixels in self.decode():
            if time + _EARLY >= due:
                yield time, pixels()
                due = due if rate is None else (math.floor((time + _EARLY) * rate + 1e-9) + 1) / rate
