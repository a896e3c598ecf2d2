"""Questions about a generated room, with answers read from its layout."""

from collections import Counter

import numpy as np

from kinelm.data.rooms.catalogue import FURNITURE
from kinelm.data.rooms.room import Room, Thing, turned
from kinelm.records import Question

#: Questions of each kind per room, in the paper's proportions.
PER_ROOM = {"object": 3, "place": 3, "color": 1, "nature": 1, "number": 1, "other": 1}
#: Metres. The nearest thing must lead the next by this much for "nearest" to have one answer.
_LEAD = 0.2


def questions_about(room: Room, rng: np.random.Generator, scene: int = 0) -> list[Question]:
    """Up to ten questions with one true answer each, mostly about things near the wearer's path."""
    if not room.things:
        return []
    centres = np.array([thing.bounds.centre[:2] for thing in room.things])
    apart = _gaps(room.things, centres)
    away = np.linalg.norm(centres[:, None] - room.viewpoints[:, :2], axis=-1).min(1)
    counts, phrases = Counter(thing.name for thing in room.things), _phrases(room.things)
    standing = np.array([thing.on is None for thing in room.things])

    pool: dict[str, list[tuple[str, str]]] = {kind: [] for kind in PER_ROOM}
    for index in np.argsort(away * rng.uniform(0.5, 1.5, len(away))).tolist():
        thing, phrase = room.things[index], phrases[index]
        pool["number"].append((f"How many {_plural(thing.name)} are in the room?", str(counts[thing.name])))
        if phrase is None:
            continue
        if counts[thing.name] == 1:
            pool["color"].append((f"What color is {phrase}?", thing.color))
        if thing.material != "leaves":
            pool["nature"].append((f"What is {phrase} made of?", thing.material))
        carried = [other for other in room.things if other.on == index]
        if len(carried) == 1:
            pool["object"].append((f"What is on {phrase}?", _a(carried[0].name)))
        if thing.on is not None:
            pool["place"].append(
                (f"Where is {phrase}?", f"on {phrases[thing.on] or _a(room.things[thing.on].name)}")
            )
        elif (closest := _closest(apart[index], standing, index)) is not None:
            neighbour = _a(room.things[closest].name)
            pool["object"].append((f"What stands nearest to {phrase}?", neighbour))
            if apart[index, closest] < 1:
                pool["place"].append((f"Where is {phrase}?", f"near {phrases[closest] or neighbour}"))

    present = bool(rng.random() < 0.5)
    names = [kind.name for kind in FURNITURE if (kind.name in counts) == present]
    pool["other"] = [
        (f"Is there {_a(name)} in the room?", "yes" if present else "no")
        for name in rng.permutation(names).tolist()
    ]
    return [Question(q, a, kind, scene) for kind, count in PER_ROOM.items() for q, a in pool[kind][:count]]


def _phrases(things: list[Thing]) -> list[str | None]:
    """The shortest words that pick out each thing, or None where name and colour do not."""
    options = [(f"the {thing.name}", f"the {thing.color} {thing.name}") for thing in things]
    uses = Counter(phrase for pair in options for phrase in pair)
    return [next((phrase for phrase in pair if uses[phrase] == 1), None) for pair in options]


def _gaps(things: list[Thing], centres: np.ndarray) -> np.ndarray:
    """(n, n) metres between the outlines of things that do not overlap, seen from above."""
    half = np.array([thing.bounds.size[:2] for thing in things]) / 2
    yaws = np.array([thing.bounds.yaw for thing in things])
    corners = centres + turned(half * np.array([[[1, 1]], [[1, -1]], [[-1, 1]], [[-1, -1]]]), yaws)
    outside = np.maximum(np.abs(turned(corners[:, :, None] - centres, -yaws)) - half, 0)
    gaps = np.linalg.norm(outside, axis=-1).min(0)
    return np.minimum(gaps, gaps.T)


def _closest(distances: np.ndarray, standing: np.ndarray, index: int) -> int | None:
    others = [i for i in np.argsort(distances).tolist() if standing[i] and i != index]
    if not others or (len(others) > 1 and distances[others[1]] - distances[others[0]] < _LEAD):
        return None
    return others[0]


def _a(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def _plural(name: str) -> str:
    return name + ("es" if name.endswith("ch") else "s")
