"""A recording cut where the wearer changes storey, since each clip has one floor at z = 0."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from kinelm.data.corpus import RATE
from kinelm.data.importers.nymeria.recording import SHORTEST
from kinelm.records import Motion

#: Metres between the closest two storeys. Feet on a bed or a stool are nearer than this to their floor.
_STOREY = 1.5
#: Seconds that the feet must spend at one height, give or take 0.1 m, for a second floor.
_STAY = 5.0
#: Metres from the floor to the lowest joint, usually a toe.
_SOLE = 0.02


def storeys(motion: Motion) -> list[tuple[slice, float]]:
    """Runs of frames, each with the height of its floor. A flight of stairs is cut half way."""
    ground = median_filter(motion.joints[..., 2].min(1), RATE + 1, mode="nearest") - _SOLE
    floors, rest = list[float](), np.sort(ground)
    while len(rest):
        counts = np.searchsorted(rest, rest + 0.2) - np.arange(len(rest))
        first = int(counts.argmax())
        if floors and counts[first] < _STAY * RATE:
            break
        # Someone may spend longer on a sofa than on the floor below it.
        lower = (rest > rest[first] - 0.9) & (rest < rest[first] - 0.3) & (counts >= _STAY * RATE)
        first = int((counts * lower).argmax()) if lower.any() else first
        floors.append(float(rest[first + counts[first] // 2]))
        rest = rest[np.abs(rest - floors[-1]) > _STOREY]
    nearest = np.abs(ground[:, None] - floors).argmin(1)
    edges = [0, *(np.flatnonzero(np.diff(nearest)) + 1), len(ground)]
    runs = (slice(start, end) for start, end in pairwise(edges))
    return [(run, floors[nearest[run.start]]) for run in runs if run.stop - run.start >= SHORTEST * RATE]
