"""A room as coloured boxes, and what a scanner would make of it."""

from dataclasses import dataclass

import numpy as np

from kinelm.records import Scene

#: Metres by which noise can move a point along each axis.
LARGEST_NOISE = 0.08
_POINTS = (12_000, 22_000)
#: Square metres of floor beyond which a scan gets more points.
_USUAL_AREA = 250.0
_POINTS_ON_EVERY_FACE = 3


@dataclass(frozen=True)
class Box:
    """A solid box in the motion's world.

    Attributes:
        name: "floor", "ceiling", "wall", or the name of the thing that it is a part of.
        centre: Metres.
        size: Full lengths in metres along its own axes.
        yaw: Radians about Z, anticlockwise from the world's +X to its own.
        color: Red, green and blue from 0 to 255.
    """

    name: str
    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    yaw: float
    color: tuple[int, int, int]


@dataclass(frozen=True)
class Thing:
    """A piece of furniture or an object, with the box around all of its parts.

    Attributes:
        on: Index in `Room.things` of what it stands on. None for the floor.
    """

    name: str
    color: str
    material: str
    bounds: Box
    on: int | None = None


@dataclass(frozen=True, eq=False)
class Room:
    """A generated room.

    Attributes:
        boxes: Floor, ceiling, four walls, and then the parts of every thing.
        viewpoints: (n, 3) places of the head, from which the room is scanned.
    """

    boxes: list[Box]
    things: list[Thing]
    viewpoints: np.ndarray

    def scan(self, rng: np.random.Generator) -> Scene:
        """A cloud like a headset's: dense on near, textured things and edges, with noise and holes."""
        centres, sizes, colors = (
            np.array([getattr(box, key) for box in self.boxes]) for key in ("centre", "size", "color")
        )
        yaws = np.array([box.yaw for box in self.boxes])
        count = rng.uniform(*_POINTS) * max(1.0, sizes[0, 0] * sizes[0, 1] / _USUAL_AREA)
        weights = self._face_weights(centres, sizes, yaws, rng).ravel()
        counts = rng.multinomial(int(count), weights / weights.sum()) + _POINTS_ON_EVERY_FACE * (weights > 0)
        box, face = np.divmod(np.repeat(np.arange(len(weights)), counts), 6)

        rows, axis = np.arange(len(box)), face % 3
        unit = rng.random((len(box), 3)) - 0.5
        edge = np.flatnonzero(rng.random(len(box)) < rng.uniform(0, 0.35))
        across = (axis[edge] + rng.integers(1, 3, len(edge))) % 3
        unit[edge, across] = np.copysign(0.5, unit[edge, across])
        unit[rows, axis] = 0.5 - face // 3
        points = centres[box] + turned(unit * sizes[box], yaws[box])

        spread = rng.uniform(0.004, 0.02) * np.where(rng.random((len(box), 1)) < 0.05, 3, 1)
        points += (spread * rng.standard_normal(points.shape)).clip(-LARGEST_NOISE, LARGEST_NOISE)
        shaded = colors[box] * rng.uniform(0.85, 1.0, (len(box), 1))
        # Holes are the crests of a random wave field. Plain surfaces lose all there, and things half.
        waves = np.sin((points @ rng.normal(0, 2.0, (3, 4)) + rng.uniform(0, 7, 4)).astype(np.float32))
        lost = (waves @ np.ones(4) > rng.uniform(0.6, 2.5)) & ((box < 6) | (rows % 2 == 0))
        return Scene(points.astype(np.float32), shaded.astype(np.uint8), name="generated room").select(~lost)

    def _face_weights(
        self, centres: np.ndarray, sizes: np.ndarray, yaws: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """(boxes, 6) relative numbers of points on the faces +x, +y, +z, -x, -y and -z."""
        eyes = turned(self.viewpoints[:, None] - centres, -yaws)
        facing = np.asarray(np.concatenate([eyes > sizes / 2, eyes < -sizes / 2], -1).any(0))
        distance = np.linalg.norm(np.maximum(np.abs(eyes) - sizes / 2, 0), axis=-1).min(0)
        texture = rng.lognormal(0, 0.6, len(sizes))
        texture[:6] *= np.array([0.15, 0.06, 0.5, 0.5, 0.5, 0.5])
        texture[1:6] *= rng.random(5) > (0.35, 0.1, 0.1, 0.1, 0.1)
        facing[0, 2] = True
        areas = np.tile(sizes.prod(1, keepdims=True) / sizes, 2)
        return areas * facing * (texture / (1 + distance / 2))[:, None]


def turned(vectors: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """(..., 2) or (..., 3) vectors rotated about Z by angles that broadcast against (...)."""
    cos, sin, result = np.cos(yaw), np.sin(yaw), vectors.copy()
    result[..., 0] = cos * vectors[..., 0] - sin * vectors[..., 1]
    result[..., 1] = sin * vectors[..., 0] + cos * vectors[..., 1]
    return result
