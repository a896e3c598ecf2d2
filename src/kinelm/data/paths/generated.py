"""Generated crowds, for trying the recipe without data."""

import numpy as np

from kinelm.records.paths import Paths

_WALKERS, _SECONDS, _STEP, _SIDE = 16, 60, 0.2, 24.0


def generate_crowd(seed: int) -> Paths:
    """A minute of people who walk from one random place to the next, pause now and then, and avoid each other."""
    rng = np.random.default_rng(seed)
    place, aim = rng.uniform(0, _SIDE, (2, _WALKERS, 2))
    velocity, pause = np.zeros((_WALKERS, 2)), np.zeros(_WALKERS)
    speed, time, points = rng.uniform(0.7, 1.7, (_WALKERS, 1)), np.arange(0, _SECONDS, _STEP), []
    for _ in time:
        distance = np.linalg.norm(aim - place, axis=1, keepdims=True)
        wanted = (aim - place) / distance * speed * (pause <= 0)[:, None]
        apart = place[:, None] - place[None]
        gap = np.linalg.norm(apart, axis=-1, keepdims=True) + 1e-6
        push = (3 * np.exp(-gap / 0.5) * apart / gap).sum(1)
        velocity = velocity + _STEP * (wanted - velocity + push + rng.normal(0, 0.15, place.shape))
        place, arrived = place + _STEP * velocity, distance[:, 0] < 2
        aim[arrived] = rng.uniform(0, _SIDE, (arrived.sum(), 2))
        pause = np.where(arrived & (rng.random(_WALKERS) < 0.3), rng.uniform(2, 12, _WALKERS), pause - _STEP)
        points.append(place)
    walker, names = np.repeat(np.arange(_WALKERS), len(time)), tuple(map(str, range(_WALKERS)))
    return Paths(np.tile(time, _WALKERS), np.stack(points, 1).reshape(-1, 2), walker, names, f"crowd {seed}")
