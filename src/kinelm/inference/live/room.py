"""A scene of bounded size that grows from posed frames."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from kinelm.geometry.cameras import HEAD_FROM_CAMERA, Pinhole
from kinelm.geometry.skeleton import PARENTS
from kinelm.inference.live.devices import FARTHEST, BadInput, Devices, numbers, unit_quaternions
from kinelm.inference.live.limbs import matrices_of

#: Metres across a cell, which keeps one point.
CELL = 0.05
#: Most points that frames leave in the scene, and most that are taken from one frame.
MOST_POINTS, MOST_PER_FRAME = 100_000, 20_000
#: Metres from the wearer's bones within which a point is the wearer, and from the camera beyond which it is noise.
WEARER, REACH = 0.2, 10.0
#: Metres that a depth image must see past a point to remove it.
_SEEN_PAST = 0.2


@dataclass(frozen=True, eq=False)
class View:
    """One frame in the library's axes, with heights still from the input's own zero.

    Attributes:
        points: (n, 3) metres.
        eye, axes: The camera's position, and its camera-to-world rotation.
        depth: (height, width) metres along the optical axis, NaN where unknown.
    """

    points: np.ndarray
    eye: np.ndarray
    axes: np.ndarray
    depth: np.ndarray | None = None
    lens: Pinhole | None = None


def view_of(
    devices: Devices,
    camera: ArrayLike | None,
    points: ArrayLike | None,
    depth: ArrayLike | None,
    intrinsics: ArrayLike | None,
) -> View:
    """Check and thin a frame as `LiveStream.add_frame` takes it."""
    if (points is None) == (depth is None) or (depth is not None and (camera is None or intrinsics is None)):
        raise BadInput("A frame needs either `points`, or `depth` with `camera` and `intrinsics`.")
    pose = numbers((0, 0, 0, 0, 0, 0, 1) if camera is None else camera, "camera")
    if pose.shape != (7,) or not (np.abs(pose) < FARTHEST).all() or not pose[3:].any():
        raise BadInput("`camera` must be seven finite numbers: x, y, z, qx, qy, qz, qw.")
    own = devices.rules.axes
    eye, turn = own @ pose[:3] / devices.per_metre, own @ matrices_of(unit_quaternions(pose[3:]))
    axes = turn @ own.T @ HEAD_FROM_CAMERA
    if depth is None:
        cloud = numbers(points, "points")
        if cloud.size and (cloud.ndim != 2 or cloud.shape[1] != 3):
            raise BadInput(f"`points` must be rows of x, y, z, not of shape {cloud.shape}.")
        cloud = cloud.reshape(-1, 3) / devices.per_metre
        cloud = cloud[(np.abs(cloud) < FARTHEST).all(1)]
        return View(cloud[:: len(cloud) // (MOST_PER_FRAME + 1) + 1] @ turn.T + eye, eye, axes)

    image, optics = numbers(depth, "depth"), numbers(intrinsics, "intrinsics")
    if image.ndim != 2 or not image.size:
        raise BadInput(f"`depth` must be rows of pixels, not of shape {image.shape}.")
    if optics.shape != (4,) or not (np.abs(optics) < 1e6).all() or optics[:2].min() < 1e-3:
        raise BadInput("`intrinsics` must be fx, fy, cx, cy in pixels, with positive focal lengths.")
    stride = math.ceil(math.sqrt(image.size / MOST_PER_FRAME))
    image = image[::stride, ::stride] / devices.per_metre
    image[~((image > 0) & (image < FARTHEST))] = np.nan
    lens = Pinhole(image.shape[1], image.shape[0], *optics / stride)
    rays, near = lens.rays(), image < REACH
    return View(
        (rays[near] * (image[near] / rays[near][:, 2])[:, None]) @ axes.T + eye, eye, axes, image, lens
    )


def grown(points: np.ndarray, view: View, wearer: np.ndarray | None) -> np.ndarray:
    """(n, 3) `points` after one more frame, taken while the wearer had these (23, 3) joints."""
    if view.depth is not None and view.lens is not None:
        local = (points - view.eye) @ view.axes
        pixels, inside = view.lens.project(local)
        columns, rows = np.floor(pixels[inside] + 0.5).astype(int).T
        # What the camera now sees through has gone: someone who walked past, or a door that opened.
        inside[inside] = view.depth[rows, columns] > local[inside, 2] + _SEEN_PAST
        points = points[~inside]
    fresh, centre = view.points, view.eye
    if wearer is not None:
        bones = np.concatenate([wearer, (wearer[1:] + wearer[list(PARENTS[1:])]) / 2])
        fresh, centre = fresh[KDTree(bones).query(fresh, distance_upper_bound=WEARER)[0] > WEARER], wearer[0]
    points = np.concatenate([points, fresh])
    # Cells 100 km apart share a number. They are never in one scene for long.
    cells = np.floor(points / CELL).astype(np.int64) % (1 << 21)
    points = points[np.unique(cells @ [1 << 42, 1 << 21, 1], return_index=True)[1]]
    if len(points) > MOST_POINTS:
        nearest = np.argpartition(((points - centre) ** 2).sum(1), MOST_POINTS)[:MOST_POINTS]
        points = points[np.sort(nearest)]
    return points
