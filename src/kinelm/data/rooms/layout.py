"""Puts walls and furniture around a motion, close to the body but never in its way."""

from dataclasses import replace

import numpy as np

from kinelm.data.rooms.catalogue import COLORS, FINISHES, FURNITURE, OBJECTS, Kind
from kinelm.data.rooms.room import Box, Room, Thing, turned
from kinelm.geometry import skeleton
from kinelm.records import Motion

#: Metres between anything and the centre of any floor cell that the body passes over.
GAP = 0.25
_CELL = 0.08
_THICKNESS = 0.1
_VIEWPOINTS = 16
# Share of rooms, chance that each wall is far off, and tries at furniture beside the path.
_STYLES = ((0.36, 0.0, 70), (0.24, 0.4, 25), (0.4, 0.82, 3))


def furnish(motion: Motion, rng: np.random.Generator) -> Room:
    """A random room that the whole motion fits in, with its floor at z = 0."""
    _, far_chance, tries = _STYLES[rng.choice(len(_STYLES), p=[style[0] for style in _STYLES])]
    joints, origin = motion.joints, motion.root[0] * (1, 1, 0)
    # Everything is laid out along the walls' axes, and turned into the world at the end.
    travel = motion.root[-1] - origin
    yaw = rng.uniform(0, 2 * np.pi)
    if rng.random() < 0.4 and np.hypot(*travel[:2]) > 1:
        yaw = np.arctan2(travel[1], travel[0]) + rng.normal(0, 0.1)
    ground = turned((joints - origin)[..., :2], -yaw)
    body = _footprint(ground)

    near = GAP + rng.gamma(2.0, 0.55, (2, 2))
    margins = np.where(rng.random((2, 2)) < far_chance, rng.uniform(3.6, 6.0, (2, 2)), near)
    low, high = body.min(0) - margins[0], body.max(0) + margins[1]
    height = max(rng.uniform(2.4, 3.2), joints[..., 2].max() + 0.6)

    things: list[Thing] = []
    parts: list[Box] = []
    for kind, centre, size, angle in _arrange(ground[:, 0], body, low, high, tries, rng):
        _add(kind, (centre[0], centre[1], size[2] / 2), size, angle, None, things, parts, rng)
        if kind.surface:
            _set_objects(len(things) - 1, things, parts, rng)

    boxes = [*_shell(low, high, height, rng), *parts, *(thing.bounds for thing in things)]
    centres = (turned(np.array([box.centre for box in boxes]), yaw) + origin).tolist()
    boxes = [Box(b.name, tuple(c), b.size, b.yaw + yaw, b.color) for b, c in zip(boxes, centres, strict=True)]
    solid = len(boxes) - len(things)
    things = [replace(thing, bounds=box) for thing, box in zip(things, boxes[solid:], strict=True)]
    viewpoints = joints[np.linspace(0, len(joints) - 1, _VIEWPOINTS).astype(int), skeleton.HEAD]
    return Room(boxes[:solid], things, viewpoints)


def _footprint(ground: np.ndarray) -> np.ndarray:
    """(n, 2) centres of the cells under (T, 23, 2) joints and under the middles of their bones."""
    middles = (ground[:, 1:] + ground[:, skeleton.PARENTS[1:]]) / 2
    cells = np.rint(np.concatenate([ground, middles], 1).reshape(-1, 2) / _CELL).astype(np.int32, order="C")
    return np.unique(cells.view(np.int64)).view(np.int32).reshape(-1, 2) * _CELL


def _arrange(
    path: np.ndarray,
    body: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tries: int,
    rng: np.random.Generator,
) -> list[tuple[Kind, np.ndarray, np.ndarray, float]]:
    """Kind, centre (2,), size (3,) and yaw of furniture that touches no wall, body or other piece."""
    free = min(int(tries * (0.6 + np.ptp(body, axis=0).sum() / 8)), 250)
    by_wall = min(int((high - low).sum() * rng.uniform(0.6, 1.8)), 60) + 4
    chances = np.array([(kind.free, kind.by_wall) for kind in FURNITURE]).T
    picks = [rng.choice(len(c), n, p=c / c.sum()) for c, n in zip(chances, (free, by_wall), strict=True)]
    kinds = [FURNITURE[index] for index in np.concatenate(picks)]
    sizes = np.array([kind.size for kind in kinds]) * rng.uniform(0.85, 1.15, (len(kinds), 3))
    half = sizes[:, :2] / 2
    yaws = rng.integers(4, size=len(kinds)) * np.pi / 2
    yaws[:free] += rng.uniform(0, np.pi / 2, free) * (rng.random(free) < 0.4)
    ahead = np.stack([np.cos(yaws), np.sin(yaws)], 1)
    reach = np.abs(ahead) * half[:, :1] + np.abs(ahead[:, ::-1]) * half[:, 1:]

    # A free piece faces a point of the path from a little way off. The others have their backs to a wall.
    walked = np.cumsum(np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1) + 1e-3)
    anchors = path[np.searchsorted(walked, rng.random(free) * walked[-1])]
    offsets = np.stack([-half[:free, 0] - 0.4 - rng.gamma(2.0, 0.45, free), rng.normal(0, 0.5, free)], 1)
    spots = low + (high - low) * rng.random((by_wall, 2)) - ahead[free:].round() * (high - low)
    spots = spots.clip(low + reach[free:] + 0.02, high - reach[free:] - 0.02)
    centres = np.concatenate([anchors + turned(offsets, yaws[:free]), spots])

    # Most free pieces then slide up to the body. No distance shrinks by more than the slide.
    gaps = np.empty(len(kinds))
    snug = (np.arange(len(kinds)) < free) & (rng.random(len(kinds)) < 0.7)
    for index, wanted in enumerate(GAP + rng.uniform(0.001, 0.12, len(kinds))):
        local = turned(body - centres[index], -yaws[index])
        outside = local - local.clip(-half[index], half[index])
        nearest = outside[(outside[:, 0] ** 2 + outside[:, 1] ** 2).argmin()]
        gaps[index] = np.hypot(*nearest)
        if snug[index] and gaps[index] > wanted:
            centres[index] += turned(nearest, yaws[index]) * (1 - wanted / gaps[index])
    fits = (gaps > GAP) & ((centres - reach > low) & (centres + reach < high)).all(1)
    placed = []
    for index in rng.permutation(len(kinds)):
        if fits[index]:
            placed.append((kinds[index], centres[index], sizes[index], float(yaws[index])))
            fits &= (np.abs(centres - centres[index]) > reach + reach[index]).any(1)
    return placed


def _set_objects(host: int, things: list[Thing], parts: list[Box], rng: np.random.Generator) -> None:
    """Stand up to three different objects in a row on a thing."""
    under = things[host].bounds
    depth, width, top = under.size
    count = int(rng.integers(min(3, int(width / 0.4)) + 1))
    for slot, index in enumerate(rng.permutation(len(OBJECTS))[:count]):
        kind = OBJECTS[index]
        spare = np.array([depth, width / count]) - kind.size[:2]
        if spare.min() > 0:
            place = spare * rng.uniform(-0.5, 0.5, 2) + (0, width * ((slot + 0.5) / count - 0.5))
            x, y = turned(place, under.yaw) + under.centre[:2]
            _add(
                kind, (x, y, top + kind.size[2] / 2), np.array(kind.size), under.yaw, host, things, parts, rng
            )


def _add(
    kind: Kind,
    centre: tuple[float, float, float],
    size: np.ndarray,
    yaw: float,
    on: int | None,
    things: list[Thing],
    parts: list[Box],
    rng: np.random.Generator,
) -> None:
    material = kind.materials[rng.integers(len(kind.materials))]
    color = FINISHES[material][rng.integers(len(FINISHES[material]))]
    bounds = Box(kind.name, centre, tuple(size.tolist()), yaw, COLORS[color])
    things.append(Thing(kind.name, color, material, bounds, on))
    spans = np.array(kind.parts)
    start, end = spans[:, ::2], spans[:, 1::2]
    centres, sizes = turned((start + end - 1) / 2 * size, yaw) + centre, (end - start) * size
    pairs = zip(centres.tolist(), sizes.tolist(), strict=True)
    parts.extend(Box(kind.name, tuple(c), tuple(s), yaw, bounds.color) for c, s in pairs)


def _shell(low: np.ndarray, high: np.ndarray, height: float, rng: np.random.Generator) -> list[Box]:
    """Floor, ceiling and four walls."""
    (x, y), (long, wide), out = ((low + high) / 2).tolist(), (high - low).tolist(), _THICKNESS / 2
    floor = tuple(
        (rng.uniform(70, 170) * np.array([1.15, 1.0, 0.8]) + rng.uniform(-10, 10, 3)).astype(int).tolist()
    )
    paint = tuple(rng.integers(185, 235, 3).tolist())
    return [
        Box("floor", (x, y, -out), (long, wide, _THICKNESS), 0.0, floor),
        Box("ceiling", (x, y, height + out), (long, wide, _THICKNESS), 0.0, COLORS["white"]),
        *(
            Box("wall", (at, y, height / 2), (_THICKNESS, wide, height), 0.0, paint)
            for at in (low[0] - out, high[0] + out)
        ),
        *(
            Box("wall", (x, at, height / 2), (long, _THICKNESS, height), 0.0, paint)
            for at in (low[1] - out, high[1] + out)
        ),
    ]
