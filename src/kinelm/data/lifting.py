"""Image features lifted onto the points of a scene, one frame at a time.

A point keeps only its distance from the nearest camera that saw it and the number of the region it fell
in. Features are stored once for each region, and meet the points when the scene is asked for.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from kinelm.data.image_models import DEFAULT_IMAGE_MODEL
from kinelm.data.regions import PERSON, RegionFinder, Regions
from kinelm.errors import KineLMError
from kinelm.geometry.cameras import Camera
from kinelm.geometry.visibility import sampling_gap, unoccluded
from kinelm.records import Scene

#: Metres across the blocks of points that are skipped together when out of view.
_BLOCK = 0.5
#: Points nearer to the camera than this many metres are the wearer, or noise.
_NEAR = 0.1
#: Radians beyond the view within which points still count as occluders.
_MARGIN = 0.1
#: A causal scene gets a further row for a point that is seen from this share of its last row's distance.
_CLOSER = 1 / 3


@dataclass(frozen=True, eq=False)
class Shot:
    """Where and when a frame was taken.

    Attributes:
        world_from_camera: (4, 4) rigid transform into the scene's world, in metres.
        time: Seconds on the recording's clock.
    """

    camera: Camera
    world_from_camera: np.ndarray
    time: float = 0.0

    def __post_init__(self) -> None:
        pose = np.asarray(self.world_from_camera, dtype=np.float64)
        object.__setattr__(self, "world_from_camera", pose)
        sound = pose.shape == (4, 4) and np.isfinite(pose).all() and math.isfinite(self.time)
        rotation = pose[:3, :3] if sound else np.zeros((3, 3))
        if np.linalg.det(rotation) < 0 or not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2):
            raise KineLMError(f"The frame at {self.time} s needs a 4x4 pose of rotation and translation.")


class Lifter:
    """A scene that gains features as frames arrive.

    Args:
        causal: Keep the history, so that `scene` says when each row became known. Frames must come in order.
        reach: Metres beyond which a camera sees nothing.
        gap: Holes in the cloud up to this many metres wide hide what is behind them. None estimates it.
    """

    def __init__(
        self, scene: Scene, causal: bool = False, reach: float = 10.0, gap: float | None = None
    ) -> None:
        if not (len(scene.points) and np.isfinite(scene.points).all()):
            raise KineLMError(f"{scene.name} has no points, or some that are not finite.")
        self._scan, self._causal, self._reach = replace(scene, features=None, seen_at=None), causal, reach
        self._origin = np.median(scene.points, 0).astype(np.float64)
        points = (scene.points - self._origin).astype(np.float32)
        self._gap = gap or sampling_gap(points)
        blocks = np.floor(points / _BLOCK)
        self._order = np.lexsort(blocks.T)
        blocks = blocks[self._order]
        self._starts = np.flatnonzero(np.r_[True, (blocks[1:] != blocks[:-1]).any(1)])
        self._counts = np.diff(self._starts, append=len(points))
        self._centres = (blocks[self._starts] + 0.5) * _BLOCK
        self._points = points[self._order]
        #: For each point, in `_order`: the distance that a view must beat, and its row among the features.
        self._to_beat = np.full(len(points), np.inf, np.float32)
        self._rows = np.zeros(len(points), np.int64)
        self._features: list[np.ndarray] = []
        self._row_count, self._time = 1, -math.inf  # Row 0 is zeros, for points never seen.
        self._history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    @property
    def coverage(self) -> float:
        """The share of the points that have been seen."""
        return np.count_nonzero(self._rows) / len(self._rows)

    def add(self, regions: Regions, shot: Shot) -> None:
        """Take in one frame."""
        if self._causal and shot.time < self._time:
            raise KineLMError(f"The frame at {shot.time} s comes after that at {self._time} s. Sort them.")
        width = regions.features.shape[1]
        self._features = self._features or [np.zeros((1, width), np.float16)]
        if width != self._features[0].shape[1]:
            raise KineLMError(f"The frame at {shot.time} s has features of another width. Keep to one model.")
        self._time = shot.time
        chosen, distances, pixels = self._better_seen(shot)
        size = np.array(regions.labels.shape[::-1])
        cells = ((pixels + 0.5) * (size / (shot.camera.width, shot.camera.height))).astype(np.intp)
        columns, rows = np.minimum(cells, size - 1).T
        labels = regions.labels[rows, columns]
        chosen, distances, labels = (array[labels != PERSON] for array in (chosen, distances, labels))
        used = np.bincount(labels, minlength=len(regions.features)) > 0
        self._to_beat[chosen] = distances * (_CLOSER if self._causal else 1)
        self._rows[chosen] = self._row_count + (used.cumsum() - 1)[labels]
        self._features.append(regions.features[used].astype(np.float16))
        self._row_count += int(used.sum())
        if self._causal:
            self._history.append((self._order[chosen], self._rows[chosen], np.full(len(chosen), shot.time)))

    def scene(self) -> Scene:
        """The scene so far, with float16 features.

        As a prior scan, it has every point with the feature of its nearest view, or zeros if it has none.
        As a causal scene, it has a row for each point's first view, and another each time that the point
        is seen from a third as far. Keeping only the best would tell where the wearer is going to go.
        """
        if not self._features:
            raise KineLMError(f"{self._scan.name}: no frames were given, so there are no features.")
        self._features = [np.concatenate(self._features)]
        if self._causal:
            points, rows, times = map(np.concatenate, zip(*self._history, strict=True))
            return replace(self._scan.select(points), features=self._features[0][rows], seen_at=times)
        rows = np.empty_like(self._rows)
        rows[self._order] = self._rows
        return replace(self._scan, features=self._features[0][rows])

    def _better_seen(self, shot: Shot) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Indices, distances and pixels of the visible points for which this view is the best yet."""
        rotation = shot.world_from_camera[:3, :3].astype(np.float32)
        eye = (shot.world_from_camera[:3, 3] - self._origin).astype(np.float32)
        cone = shot.camera.half_angle + _MARGIN
        x, y, z = ((self._centres - eye) @ rotation).T
        outside = np.hypot(x, y) * math.cos(cone) - z * math.sin(cone)
        blocks = (outside < _BLOCK) & (x * x + y * y + z * z < (self._reach + _BLOCK) ** 2)
        counts = self._counts[blocks]
        index = np.repeat(self._starts[blocks] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        local = rotation.T @ self._points.take(index, 0).T
        local -= (eye @ rotation)[:, None]
        distances = np.sqrt(np.einsum("ij,ij->j", local, local))
        inside = (local[2] > distances * math.cos(cone)) & (distances > _NEAR) & (distances < self._reach)
        index, local, distances = index[inside], local.compress(inside, 1).T, distances[inside]
        better = np.flatnonzero(
            unoccluded(local, distances, cone, self._gap) & (distances < self._to_beat[index])
        )
        pixels, in_view = shot.camera.project(local[better])
        return index[better[in_view]], distances[better[in_view]], pixels[in_view]


def lift(
    scene: Scene,
    frames: Iterable[tuple[np.ndarray, Shot]],
    image_model: str = DEFAULT_IMAGE_MODEL,
    segmenter: str | Path | None = None,
    causal: bool = False,
) -> Scene:
    """The scene with the features of these images, of which only a few are held at a time.

    Each image is (height, width, 3) uint8 RGB and covers its camera's whole view, at any resolution.
    """
    lifter, find = Lifter(scene, causal), RegionFinder(image_model, segmenter)
    remaining = (frame for frame in tqdm(frames, "Lifting", leave=False, unit="frame", delay=2))
    while batch := list(islice(remaining, 8)):
        for regions, (_, shot) in zip(find([image for image, _ in batch]), batch, strict=True):
            lifter.add(regions, shot)
    if not lifter.coverage:
        raise KineLMError(f"No frame shows any of {scene.name}. The poses must be in its world, in metres.")
    return lifter.scene()
