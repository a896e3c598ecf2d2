"""A scene as one window sees it: voxels for the encoder, obstacles, and Algorithm 1's answers."""

import math
from dataclasses import dataclass

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.clearance import HEADROOM, clearance, in_the_way
from kinelm.records.scene import DIRECTIONS, LEVELS, SIDES, Scene, Spatial

#: Metres from the wearer within which obstacles are kept.
OBSTACLE_RADIUS = 8.0
#: Metres. Obstacles reach at least this high, as someone who sits may stand up.
STANDING_HEIGHT = 1.8
#: Metres above and below the head within which voxels are kept, which leaves out other storeys.
VERTICAL_REACH = 2.5
# Modelled surfaces lie exactly on round numbers, where rounding error would pick their voxel.
_BORDER_SHIFT = 0.00137
_BEARINGS = 72
_ROWS_AT_ONCE = 16384


@dataclass
class SceneView:
    """What a model is shown of a scene.

    Attributes:
        voxel: Edge of a voxel in metres.
        max_voxels: More than this many are sampled, with near ones favoured.
        radius: Horizontal metres around the wearer.
        floor_and_ceiling: False shows only what a body could bump into.
    """

    voxel: float = 0.15
    max_voxels: int = 10000
    radius: float = 5.0
    floor_and_ceiling: bool = True

    def __post_init__(self) -> None:
        if not (self.voxel >= 0.005 and self.max_voxels >= 1 and 0 < self.radius <= 100):
            raise KineLMError(f"{self} needs voxel >= 0.005 m, max_voxels >= 1 and 0 < radius <= 100 m.")


@dataclass
class SceneWindow:
    """A scene in a window's frame: metres, origin on the floor below the head, +X along the heading.

    Attributes:
        positions: (n, 3) float32 voxel centres. If none is within the radius, the nearest obstacle's.
        features: (n, C) float32 means over each voxel's points, or None for geometry alone.
        obstacles: (m, 3) float32, every point within `OBSTACLE_RADIUS` that is not floor or ceiling.
        spatial: Algorithm 1 on those points, so it does not depend on the view.
    """

    positions: np.ndarray
    features: np.ndarray | None
    obstacles: np.ndarray
    spatial: Spatial


def scene_window(
    scene: Scene,
    view: SceneView,
    head: np.ndarray,
    heading: float,
    now: float,
    rng: np.random.Generator,
    *,
    mirror: bool = False,
    scale: float = 1.0,
) -> SceneWindow:
    """The scene around a head at (3,) metres in the world, facing `heading` radians anticlockwise from +X.

    Only rows seen by `now` count. `mirror` flips y and `scale` multiplies all coordinates, both in the
    window's frame and before anything is voxelised or labelled.
    """
    cos, sin, flip = math.cos(heading), math.sin(heading), -1 if mirror else 1
    turn = scale * np.array([[cos, sin, 0], [-flip * sin, flip * cos, 0], [0, 0, 1]])
    columns = scene.points.T.astype(np.float64, order="C")
    columns[:2] -= np.asarray(head)[:2, None]
    local = (turn @ columns).astype(np.float32)
    height, z, squared = float(head[2]) * scale, local[2], local[0] ** 2 + local[1] ** 2
    if scene.seen_at is not None:
        squared[~(scene.seen_at <= now + 1e-4)] = np.inf

    solid = in_the_way(z, max(height, STANDING_HEIGHT - HEADROOM))
    reached = np.flatnonzero(solid & (squared < OBSTACLE_RADIUS**2))
    obstacles = local.take(reached, 1).T
    shown = np.abs(z - height) < VERTICAL_REACH if view.floor_and_ceiling else solid
    rows = np.flatnonzero(shown & (squared < view.radius**2))
    if len(reached) and not len(rows):  # Without any voxel, open space would look like having no scene.
        rows = reached[squared[reached].argmin(keepdims=True)]

    half = math.ceil((view.radius + OBSTACLE_RADIUS + abs(height)) / view.voxel) + 1
    cells = np.floor(local.take(rows, 1) / view.voxel + _BORDER_SHIFT).astype(np.int64) + half
    keys = (cells[0] * 2 * half + cells[1]) * 2 * half + cells[2]
    ordered = np.sort(keys)
    voxels = ordered[np.diff(ordered, prepend=-1) > 0]
    centres = ((np.array(np.unravel_index(voxels, (2 * half,) * 3)) + (0.5 - half)) * view.voxel).astype("f4")
    salt = rng.integers(1 << 63, dtype=np.uint64)
    if len(voxels) > view.max_voxels:
        kept = _sample(centres, _lots(voxels, salt), height, view.max_voxels)
        voxels, centres = voxels[kept], centres.take(kept, 1)

    features = None if scene.features is None else _means(scene.features, rows, keys, voxels)
    return SceneWindow(centres.T.copy(), features, obstacles, _spatial(obstacles, height))


def spatial_sentence(spatial: Spatial) -> str:
    """Algorithm 1's answers in words."""
    sides = zip(SIDES, spatial.blocked, spatial.clearance, strict=True)
    parts = [
        f"{side.capitalize()} is {'blocked' if blocked else 'clear'} with {level} clearance."
        for side, blocked, level in sides
    ]
    return " ".join([*parts, f"The best direction is {spatial.best}."])


def _spatial(obstacles: np.ndarray, height: float) -> Spatial:
    found = clearance(obstacles, np.array([[0, 0, height]], np.float32), np.array([[1.0, 0.0]]))
    levels, blocked = found.levels[0, : len(SIDES)], found.blocked[0, : len(SIDES)]
    return Spatial(tuple(LEVELS[i] for i in levels), tuple(blocked.tolist()), DIRECTIONS[found.best[0]])


def _lots(voxels: np.ndarray, salt: np.uint64) -> np.ndarray:
    """A number in [0, 1) hashed from each voxel, so one voxel more or less leaves the others' alone."""
    mixed = voxels.astype(np.uint64) + salt
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed >> np.uint64(11)).astype(np.int64) / 2.0**53


def _sample(centres: np.ndarray, lots: np.ndarray, height: float, count: int) -> np.ndarray:
    """Indices of the nearest obstacle on every bearing, then of others, the nearer the likelier."""
    x, y, z = centres
    distance = np.hypot(x, y)
    bearing = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _BEARINGS).astype(int) % _BEARINGS
    rank = np.where(in_the_way(z, height), distance + 1e-3 * lots, np.inf)
    nearest = np.full(_BEARINGS, np.finfo(float).max)
    np.minimum.at(nearest, bearing, rank)
    priority = np.where(rank == nearest[bearing], lots - 1, lots * (0.5 + distance))
    return np.sort(np.argpartition(priority, count)[:count])


def _means(features: np.ndarray, rows: np.ndarray, keys: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """(voxels, C) mean features, given the voxel `keys` of the scene's `rows`. Reads only the rows needed."""
    from scipy.sparse import csr_array

    wanted = np.flatnonzero(np.isin(keys, voxels))
    wanted = wanted[np.argsort(keys[wanted], kind="stable")]
    rows, owners = rows[wanted], np.searchsorted(voxels, keys[wanted])
    shares = (1 / np.bincount(owners)[owners]).astype(np.float32)
    means = np.zeros((len(voxels), features.shape[1]), np.float32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        first, last = owners[part][[0, -1]]
        weights = csr_array((shares[part], (owners[part] - first, np.arange(len(rows[part])))))
        means[first : last + 1] += weights @ features[rows[part]].astype(np.float32)
    return means
