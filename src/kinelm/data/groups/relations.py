"""Who follows, approaches, faces or passes whom, among people who keep to straight paths."""

from dataclasses import dataclass

import numpy as np

RELATIONS = ("follow", "approach", "face", "pass")


@dataclass(frozen=True, eq=False)
class Paths:
    """Straight paths on the floor. Places are complex numbers, x + iy in metres.

    Attributes:
        start, end: (people,) places at the first and the last frame. They are equal for someone on the spot.
        facing: (people,) directions of unit length.
    """

    start: np.ndarray
    end: np.ndarray
    facing: np.ndarray


def relations(paths: Paths) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each relation, (people, people): whether the row clearly does it to the column, and whether it might.

    A pair that might but does not clearly is a matter of opinion, and no question is asked about it.
    """
    # The column as the row sees them: ahead along the real axis, and to the left along the imaginary one.
    first, last = ((at[None] - at[:, None]) / paths.facing[:, None] for at in (paths.start, paths.end))
    moves = paths.start != paths.end
    mover, still = moves[:, None], ~moves[None]
    alike = (paths.facing[None] / paths.facing[:, None]).real
    near, far = np.minimum(first.real, last.real), np.maximum(first.real, last.real)
    aside = np.abs(first.imag), np.abs(last.imag)
    widest, narrowest = np.maximum(*aside), np.minimum(*aside)
    gain = first.real - last.real
    abreast = np.abs(first.imag + (last.imag - first.imag) * first.real / np.where(gain > 0, gain, np.inf))
    looks = [np.abs(np.angle(seen)) for seen in (first, last)]
    found = {
        "follow": (
            mover & ~still & (alike > 0.95) & (near > 0.7) & (far < 3) & (widest < 0.5),
            mover & ~still & (alike > 0.7) & (far > 0) & (near < 5) & (narrowest < 1),
        ),
        "approach": (
            mover & still & (last.real > 0.5) & (last.real < 2) & (widest < 0.4),
            mover & (gain > 1) & (last.real > -0.3) & (last.real < 4) & (aside[1] < 1),
        ),
        "face": (
            ~mover & still & (looks[0] < 0.25) & (near < 3),
            still & (np.minimum(*looks) < 0.6) & (near < 4.5),
        ),
        "pass": (
            mover & (first.real > 0.7) & (last.real < -0.7) & (abreast < 1.3),
            mover & (first.real > -0.2) & (last.real < 0.3) & (gain > 0.5) & (abreast < 2.2),
        ),
    }
    others = ~np.eye(len(moves), dtype=bool)
    return {name: (clear & others, (clear | maybe) & others) for name, (clear, maybe) in found.items()}
