"""Puts a scene and a recording in one frame, on one floor, or says why they do not belong together."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.clearance import in_the_way
from kinelm.geometry.floors import layers, lowest_floor, thinned
from kinelm.io.placement import UNITS, UP_AXES
from kinelm.records import Scene, Tracking

#: Metres from the floor to the head joint of someone who sits or stands, and of a visitor that we place.
HEAD_HEIGHTS, VISITOR_HEIGHT = (0.95, 2.1), 1.6
#: Metres by which the wearer may stay outside a room, and away from a fragment such as one wall.
OUTSIDE_ROOM, OUTSIDE_FRAGMENT = 1.0, 5.0
#: Metres: the least and greatest height of one storey.
_STOREY = (1.5, 3.6)
_NEAR, _PATH_SAMPLES = 3.0, 200


@dataclass(frozen=True)
class _Fit:
    """How a cloud with Z up sits around the head's path.

    Attributes:
        outside: (n,) metres from each head position to the cloud's outline, beyond what is allowed.
        above, below: Shares of the cloud well above and well below the floor.
    """

    outside: np.ndarray
    height: float
    floor: float | None = None
    above: float = 0.0
    below: float = 0.0

    @property
    def contains(self) -> bool:
        return bool(self.outside.min() <= 0)

    @property
    def good(self) -> bool:
        return self.contains and self.above > 0.05


def align(tracking: Tracking, scene: Scene) -> tuple[Tracking, Scene]:
    """Both in the library's frame, with the floor under the wearer at z = 0.

    `scene` is in the axes of the recording's file, unless `scene.up` names another up axis. The scene's
    floor replaces the recording's unless that was given. The returned `frame` leads back to the file.
    """
    frame = tracking.frame
    heads = tracking.positions[np.isfinite(tracking.positions[:, 0]).all(1), 0]
    heads = heads[np.unique(np.linspace(0, len(heads) - 1, _PATH_SAMPLES).astype(int))]
    own = _checked_sample(scene)

    def placed(points: np.ndarray, up: np.ndarray | None) -> np.ndarray:
        return frame.to_library(points if up is None else points @ _tilt(up, frame.axes[2]).T)

    guessed = frame.floor_from == "estimated"
    fit = _fit(placed(own, scene.up), heads, guessed)
    if scene.up is None and not (fit.good and fit.height < _STOREY[1]):
        for name in ("y", "z", "-y", "-z", "x", "-x"):
            if UP_AXES[name][2] @ frame.axes[2] < 1 and _is_better(
                _fit(placed(own, UP_AXES[name][2]), heads, guessed), fit
            ):
                raise KineLMError(
                    f"{scene.name} seems to have {name} up, unlike {tracking.name}: turned that way, "
                    f"it has a floor under the wearer. State the scene's up axis with --scene-up={name}."
                )
    if not fit.contains:
        gap = np.linalg.norm(placed(own, scene.up) - heads[len(heads) // 2], axis=1).min()
        raise KineLMError(
            f"{scene.name} does not contain the wearer of {tracking.name}, who is {gap:.1f} m from it. "
            "Both need the same origin; check also --convention, --scene-units and --scene-up."
        )
    if (fit.outside > 0).mean() > 0.5:
        warnings.warn(f"{tracking.name}: the wearer is outside {scene.name} most of the time.", stacklevel=2)

    floor = 0.0
    if frame.floor_from != "given":
        if fit.floor is None:
            warnings.warn(
                f"{scene.name} shows no floor under the wearer, so the recording's stays. See --floor.",
                stacklevel=2,
            )
        else:
            floor = fit.floor
            levelled = replace(frame, floor=frame.floor + floor, floor_from="estimated")
            tracking = replace(tracking, positions=tracking.positions - (0, 0, floor), frame=levelled)
    return tracking, replace(scene, points=placed(scene.points, scene.up) - (0, 0, floor), up=None)


def standpoint(scene: Scene, at: Sequence[float] | None = None) -> tuple[Scene, np.ndarray]:
    """The scene with Z up and its floor at z = 0, and a (3,) head position in it, without a recording.

    Args:
        at: The head's place in metres, in the file's axes. By default it is over free floor near the middle.
    """
    own = _checked_sample(scene)
    turn = _tilt(_find_up(own, scene.name) if scene.up is None else scene.up, UP_AXES["z"][2])
    scene, points = replace(scene, points=scene.points @ turn.T, up=UP_AXES["z"][2]), own @ turn.T
    if at is not None:
        positions = np.full((1, 3, 3), np.nan)
        positions[0, 0] = turn @ np.asarray(at, float)
        visitor, scene = align(
            Tracking(np.zeros(1), positions, np.full((1, 3, 4), np.nan), name="--position"), scene
        )
        return scene, visitor.positions[0, 0]
    if (floor := _bottom_floor(points)) is None:
        if not _STOREY[0] <= _extent(points[:, 2]) <= _STOREY[1]:
            raise KineLMError(f"{scene.name} shows no level floor. Check --scene-up, or give --position.")
        floor = float(np.quantile(points[:, 2], 0.01))
        warnings.warn(
            f"{scene.name} shows no level floor, so its lowest points are taken for it.", stacklevel=2
        )
    scene = replace(scene, points=scene.points - (0, 0, floor), up=None)
    return scene, np.array([*_free_spot(points - (0, 0, floor)), VISITOR_HEIGHT])


def _checked_sample(scene: Scene) -> np.ndarray:
    """A sample of the scene's points, whose size is that of a place in metres."""
    points = thinned(scene.points, 100_000).astype(np.float64)
    if not len(points) or not np.isfinite(points).all():
        raise KineLMError(f"{scene.name}: needs at least one point, and finite coordinates.")
    centred = points - points.mean(0)
    thin, _, wide = np.sort(_extent(centred @ np.linalg.eigh(centred.T @ centred)[1]))
    if thin > 25 or not 0.5 < wide < 2000:
        choices = {name: UNITS[name] for name in ("cm", "mm", "in")} | {"100": 100.0, "1000": 1000.0}
        size, usual = (thin, 2.5) if thin > wide / 20 else (max(wide, 1e-9), 6.0)
        likely = min(choices, key=lambda name: abs(np.log(size * choices[name] / usual)))
        raise KineLMError(
            f"{scene.name} is {wide:.3g} m across and {thin:.3g} m high, so it is probably not in metres. "
            f"Try --scene-units {likely}. Scenes must be 0.5 to 2,000 m across and at most 25 m high."
        )
    return points


def _extent(values: np.ndarray) -> np.ndarray:
    return np.ptp(np.quantile(values, [0.02, 0.98], axis=0), axis=0)


def _tilt(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The shortest rotation between two signed axes, as exporters apply between Y up and Z up."""
    if start @ end < 0:
        return np.diag([-1.0, 1, -1] if start[0] else [1.0, -1, -1])
    skew = np.outer(end, start) - np.outer(start, end)
    return np.eye(3) + skew + skew @ skew


def _fit(points: np.ndarray, heads: np.ndarray, guessed: bool) -> _Fit:
    """`guessed` says that the recording's floor, z = 0, comes from the head's height and proves nothing."""
    from scipy.spatial import KDTree

    height, top = float(_extent(points[:, 2])), float(np.quantile(heads[:, 2], 0.9))
    lowest = top - HEAD_HEIGHTS[1]
    points = points[(points[:, 2] > min(lowest, heads[:, 2].min() - 1.7) - 0.7) & (points[:, 2] < top + 2)]
    if not ((points[:, 2] < top) & (points[:, 2] > min(lowest, heads[:, 2].min() - 1.7))).any():
        return _Fit(np.array([np.inf]), height)
    path = KDTree(heads[:, :2])
    distance = path.query(points[:, :2])[0]
    near = thinned(points[distance <= max(_NEAR, np.quantile(distance, 0.05))])

    heights, areas = layers(near, 1 / (1 + path.query(near[:, :2])[0] ** 2))
    bottom = float(np.quantile(points[:, 2], 0.002))
    if not guessed and abs(bottom) < 0.15 and heads[:, 2].min() > 0:
        # The scene ends where the recording has its floor. That holds too for a wearer who lies or climbs.
        agreeing = (heights > -0.15) & (heights < max(bottom, 0) + 0.15)
        floor = lowest_floor(heights[agreeing], areas[agreeing]) or 0.0
    else:
        plausible = (heights > lowest) & (heights < top - HEAD_HEIGHTS[0])
        if (found := lowest_floor(heights[plausible], areas[plausible])) is None:
            return _Fit(_outside(points, heads), height)
        floor = found
    above, below = (points[:, 2] > floor + 0.4).mean(), (points[:, 2] < floor - 0.4).mean()
    return _Fit(_outside(points, heads), height, floor, above, below)


def _outside(points: np.ndarray, heads: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull

    # Widening each point by a little gives even a single wall an outline.
    ground = thinned(points, 5000)[:, :2] - heads[0, :2]
    hull = ConvexHull(np.concatenate([ground, ground + np.array([0.01, 0]), ground + np.array([0, 0.01])]))
    beyond = ((heads[:, :2] - heads[0, :2]) @ hull.equations[:, :2].T + hull.equations[:, 2]).max(1)
    return beyond - (OUTSIDE_ROOM if hull.volume > 0.3 * hull.area else OUTSIDE_FRAGMENT)


def _is_better(other: _Fit, current: _Fit) -> bool:
    """Whether another up axis explains the scene clearly better."""
    if not other.good or other.below > other.above or (other.outside > -OUTSIDE_ROOM).mean() > 0.5:
        return False
    if current.good:
        return _STOREY[0] < other.height < min(_STOREY[1], current.height / 1.2)
    return other.height < 1.2 * current.height


def _bottom_floor(points: np.ndarray) -> float | None:
    """The floor of a cloud with Z up, unless most of the cloud lies below it."""
    floor = lowest_floor(*layers(thinned(points[np.abs(points[:, 2] - np.median(points[:, 2])) < 50])))
    return floor if floor is not None and (points[:, 2] < floor - 0.4).mean() < 0.5 else None


def _find_up(points: np.ndarray, name: str) -> np.ndarray:
    """Y or Z: the only one along which the scene has a floor and is one storey high, or the lower."""
    turned = {axis: points @ UP_AXES[axis].T for axis in "yz"}
    heights = {axis: _extent(cloud[:, 2]) for axis, cloud in turned.items()}
    axes = [axis for axis, cloud in turned.items() if _bottom_floor(cloud) is not None]
    axes = [axis for axis in axes if heights[axis] <= max(_STOREY[1], min(heights.values()))]
    # A sparse scan may show no floor, yet be one storey high along one axis only.
    axes = axes or [axis for axis, height in heights.items() if height <= _STOREY[1]]
    if len(axes) != 1:
        raise KineLMError(
            f"{name}: cannot tell which axis is up. State it, as in --scene-up y or --scene-up z."
        )
    return UP_AXES[axes[0]][2]


def _free_spot(points: np.ndarray) -> np.ndarray:
    """(2,) the point of the floor nearest to its middle among those with room to stand."""
    from scipy.spatial import KDTree

    ground = points[np.abs(points[:, 2]) < 0.1, :2]
    room = KDTree(points[in_the_way(points[:, 2], VISITOR_HEIGHT), :2]).query(ground)[0]
    free = ground[room >= min(0.6, room.max())]
    return free[np.linalg.norm(free - np.median(ground, 0), axis=1).argmin()]
