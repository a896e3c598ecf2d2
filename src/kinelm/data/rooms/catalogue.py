"""What rooms are furnished with."""

from dataclasses import dataclass

COLORS = {
    "red": (200, 45, 40),
    "orange": (235, 135, 35),
    "yellow": (235, 210, 60),
    "green": (60, 150, 70),
    "blue": (50, 95, 200),
    "purple": (130, 70, 165),
    "brown": (125, 85, 50),
    "black": (30, 30, 32),
    "grey": (130, 130, 135),
    "white": (240, 240, 235),
}
#: The colours that each material comes in.
FINISHES = {
    "wood": ("brown", "brown", "white", "black"),
    "metal": ("grey", "black", "white", "red"),
    "plaster": ("white", "grey", "yellow"),
    "cardboard": ("brown", "white"),
    "leaves": ("green",),
    **dict.fromkeys(("fabric", "plastic", "ceramic", "paper"), tuple(COLORS)),
}

#: A part spans x0, x1, y0, y1, z0, z1 of its thing's unit cube. The back of a thing is at x = 0.
Part = tuple[float, float, float, float, float, float]


def _legs(height: float) -> list[Part]:
    return [(x, x + 0.08, y, y + 0.08, 0, height) for x in (0, 0.92) for y in (0, 0.92)]


_SOLID: list[Part] = [(0, 1, 0, 1, 0, 1)]
_TABLE: list[Part] = [(0, 1, 0, 1, 0.92, 1), *_legs(0.92)]
_CHAIR: list[Part] = [(0, 1, 0, 1, 0.44, 0.5), (0, 0.1, 0, 1, 0.5, 1), *_legs(0.44)]
_SOFA: list[Part] = [
    (0.25, 1, 0.12, 0.88, 0, 0.5),
    (0, 0.25, 0, 1, 0, 1),
    *((0.25, 1, y, y + 0.12, 0, 0.72) for y in (0, 0.88)),
]
_BED: list[Part] = [(0.05, 1, 0, 1, 0, 0.55), (0, 0.05, 0, 1, 0, 1)]
_SHELVES: list[Part] = [
    (0, 0.1, 0, 1, 0, 1),
    *((0.1, 1, 0, 1, z, z + 0.02) for z in (0.05, 0.36, 0.67, 0.98)),
]
_LAMP: list[Part] = [
    (0.15, 0.85, 0.15, 0.85, 0, 0.03),
    (0.45, 0.55, 0.45, 0.55, 0.03, 0.75),
    (0, 1, 0, 1, 0.75, 1),
]
_PLANT: list[Part] = [
    (0.25, 0.75, 0.25, 0.75, 0, 0.35),
    (0, 1, 0.3, 0.7, 0.35, 0.8),
    (0.3, 0.7, 0, 1, 0.5, 1),
]
_LAPTOP: list[Part] = [(0, 1, 0, 1, 0, 0.08), (0, 0.06, 0, 1, 0.08, 1)]
_SCREEN: list[Part] = [(0, 1, 0.35, 0.65, 0, 0.15), (0.35, 0.65, 0, 1, 0.15, 1)]


@dataclass(frozen=True)
class Kind:
    """A kind of thing.

    Attributes:
        size: Usual depth, width and height in metres.
        by_wall, free: How often it stands against a wall, and in the open, relative to other kinds.
        surface: Whether objects stand on it.
    """

    name: str
    size: tuple[float, float, float]
    parts: list[Part]
    materials: tuple[str, ...]
    by_wall: float = 0
    free: float = 0
    surface: bool = False


FURNITURE = (
    Kind("table", (0.85, 1.4, 0.75), _TABLE, ("wood", "metal", "plastic"), 1, 3, surface=True),
    Kind("desk", (0.65, 1.3, 0.75), _TABLE, ("wood", "metal"), 2, 1, surface=True),
    Kind("bench", (0.4, 1.3, 0.45), _TABLE, ("wood", "metal"), 1, 1, surface=True),
    Kind("stool", (0.36, 0.36, 0.6), _TABLE, ("wood", "metal", "plastic"), 0.3, 1),
    Kind("chair", (0.48, 0.46, 0.92), _CHAIR, ("wood", "plastic", "metal"), 1, 3),
    Kind("armchair", (0.8, 0.85, 0.9), _SOFA, ("fabric",), 1, 1.5),
    Kind("sofa", (0.9, 2.0, 0.85), _SOFA, ("fabric",), 2, 2),
    Kind("bed", (2.0, 1.4, 0.95), _BED, ("fabric", "wood"), 1, 0.5),
    Kind("counter", (0.62, 1.9, 0.92), _SOLID, ("wood", "metal"), 2, 2, surface=True),
    Kind("cabinet", (0.45, 0.9, 0.95), _SOLID, ("wood", "metal"), 2, 1, surface=True),
    Kind("wardrobe", (0.6, 1.2, 1.95), _SOLID, ("wood",), 1.5, 0.3),
    Kind("fridge", (0.68, 0.7, 1.75), _SOLID, ("metal",), 1, 0.2),
    Kind("bookcase", (0.32, 0.95, 1.8), _SHELVES, ("wood", "metal"), 2, 1),
    Kind("floor lamp", (0.36, 0.36, 1.6), _LAMP, ("metal",), 1, 0.5),
    Kind("plant", (0.55, 0.55, 1.2), _PLANT, ("leaves",), 1, 1),
    Kind("bin", (0.32, 0.32, 0.5), _SOLID, ("plastic", "metal"), 0.7, 0.6),
    Kind("crate", (0.45, 0.55, 0.42), _SOLID, ("cardboard", "wood", "plastic"), 0.7, 0.8, surface=True),
    Kind("suitcase", (0.26, 0.45, 0.68), _SOLID, ("fabric", "plastic"), 0.4, 0.4),
    Kind("partition", (0.12, 2.2, 2.0), _SOLID, ("plaster",), 0, 3),
    Kind("pillar", (0.35, 0.35, 2.0), _SOLID, ("plaster",), 0.3, 0.6),
)
OBJECTS = (
    Kind("mug", (0.09, 0.09, 0.1), _SOLID, ("ceramic",)),
    Kind("bowl", (0.2, 0.2, 0.08), _SOLID, ("ceramic", "plastic", "wood")),
    Kind("bottle", (0.08, 0.08, 0.28), _SOLID, ("plastic", "metal")),
    Kind("book", (0.17, 0.24, 0.04), _SOLID, ("paper",)),
    Kind("vase", (0.14, 0.14, 0.34), _SOLID, ("ceramic",)),
    Kind("kettle", (0.17, 0.22, 0.24), _SOLID, ("metal", "plastic")),
    Kind("basket", (0.26, 0.32, 0.2), _SOLID, ("wood", "plastic")),
    Kind("laptop", (0.23, 0.32, 0.22), _LAPTOP, ("metal", "plastic")),
    Kind("monitor", (0.18, 0.55, 0.45), _SCREEN, ("plastic",)),
    Kind("table lamp", (0.22, 0.22, 0.45), _LAMP, ("metal", "ceramic")),
)
