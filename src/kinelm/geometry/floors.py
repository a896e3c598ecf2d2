"""Horizontal surfaces in a point cloud, and which of them is the floor."""

import numpy as np

_BIN, _BLUR, _BACKGROUND = 0.01, 0.03, 1.2
#: Metres between the two faces of a modelled floor, at most.
_SLAB = 0.32
_MOST_POINTS = 20_000
_SMALLEST_AREA = 0.1


def thinned(points: np.ndarray, count: int = _MOST_POINTS) -> np.ndarray:
    """At most `count` of the rows, chosen with a fixed seed."""
    if len(points) <= count:
        return points
    return points[np.random.default_rng(0).choice(len(points), count, replace=False)]


def layers(points: np.ndarray, weights: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Heights, rising, and rough weighted areas in square metres of the level surfaces in (N, 3) points.

    Each point counts for the area around it, so a bare floor outweighs a small, densely scanned table.
    """
    from scipy.ndimage import gaussian_filter1d, median_filter
    from scipy.spatial import KDTree

    if len(points) < 10:
        return np.empty(0), np.empty(0)
    radius = KDTree(points).query(points, [5])[0][:, 0]
    area = np.pi * np.minimum(radius, 0.25) ** 2 / 4 * weights
    z, start = points[:, 2], points[:, 2].min() - _BACKGROUND
    bins = np.rint((z - start) / _BIN).astype(int)
    profile = gaussian_filter1d(np.bincount(bins, area, bins.max() + 50), _BLUR / _BIN)
    # Walls add the same to every height. A surface stands out from them.
    walls = median_filter(profile, int(_BACKGROUND / _BIN) + 1)
    excess = (profile - walls) * np.sqrt(2 * np.pi) * _BLUR / _BIN
    peaks = (profile > np.roll(profile, 1)) & (profile >= np.roll(profile, -1))
    found = np.flatnonzero(peaks & (profile > 1.7 * walls) & (excess > _SMALLEST_AREA))
    heights = [np.median(z[np.abs(bins - peak) <= 2 * _BLUR / _BIN]) for peak in found]
    return np.array(heights), excess[found]


def lowest_floor(heights: np.ndarray, areas: np.ndarray) -> float | None:
    """The lowest large layer or, if that is the underside of a slab, the slab's top."""
    if not len(heights):
        return None
    first = np.flatnonzero(areas >= 0.4 * areas.max())[0]
    slab = (heights >= heights[first]) & (heights < heights[first] + _SLAB) & (areas >= 0.75 * areas[first])
    return float(heights[slab].max())
