"""Which points of a cloud a camera sees, although a cloud is mostly holes."""

import math

import numpy as np
from scipy.ndimage import grey_opening
from scipy.spatial import KDTree

#: Radians across a cell of the depth buffer, and the widths in cells of the holes that are closed.
_CELL, _WINDOWS = 0.015, (3, 5, 7, 11, 15, 23, 33, 47, 65)
#: A point is hidden by what is nearer by more than these metres plus this share of its distance.
_SLACK, _SLACK_SHARE = 0.1, 0.05


def sampling_gap(points: np.ndarray) -> float:
    """The width in metres, from 0.05 to 0.6, of the holes that sampling leaves in these (N, 3) surfaces."""
    probes = points[:: len(points) // 1000 + 1]
    radii, _ = KDTree(points, balanced_tree=False, compact_nodes=False).query(probes, [13])
    return float(np.clip(2.5 * np.median(radii), 0.05, 0.6))


def unoccluded(points: np.ndarray, distances: np.ndarray, half_angle: float, gap: float) -> np.ndarray:
    """(N,) True where no surface lies between a point and the camera.

    Holes in the depth buffer are closed morphologically. Unlike drawing each point as a disc, that
    neither widens an object nor lets a floor seen at a shallow angle hide itself.

    Args:
        points: (N, 3) in the camera's frame, all within `half_angle` radians of its Z axis.
        distances: (N,) their lengths in metres.
        gap: Holes up to this many metres wide count as surface.
    """
    # Stereographic cells are nearly the same angle wide everywhere, whatever the lens.
    middle = math.ceil(2 * math.tan(half_angle / 2) / _CELL) + 1
    scale, size = (2 / _CELL) / (distances + points[:, 2]), 2 * middle
    cells = (points[:, 1] * scale + middle).astype(np.intp) * size
    cells += (points[:, 0] * scale + middle).astype(np.intp)
    nearest = np.full((size, size), np.inf, distances.dtype)
    np.minimum.at(nearest.reshape(-1), cells, distances)
    surface = nearest
    for window in _WINDOWS:
        close = nearest < gap / (window * _CELL)
        if not close.any():
            break
        surface = np.minimum(surface, grey_opening(np.where(close, nearest, np.inf), window))
    return distances * (1 - _SLACK_SHARE) - _SLACK <= surface.reshape(-1)[cells]
