"""Groups composed from loops of single people. The bodies are recorded; the paths and the company are not."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinelm.data.groups.actions import GAITS, Loop, Repertoire
from kinelm.data.groups.asking import KINDS, Examiner
from kinelm.data.groups.relations import RELATIONS, Paths
from kinelm.data.rooms.room import turned
from kinelm.errors import KineLMError
from kinelm.records import Question
from kinelm.records.group import Group
from kinelm.records.keypoints import LAYOUTS

SECONDS = 2.75
#: Metres that two people keep between them, and the chance that one enters late or leaves early.
_ROOM, _PASSING_THROUGH = 0.55, 0.15
_ATTEMPTS = 200


class _Person(NamedTuple):
    action: str
    loop: Loop
    speed: float
    start: complex
    facing: complex

    @property
    def end(self) -> complex:
        return self.start + self.facing * self.speed * SECONDS


def compose(
    loops: Repertoire,
    count: int,
    sizes: Sequence[int],
    rate: float,
    seed: Sequence[int],
    every_question: bool = False,
) -> Iterator[tuple[Group, list[Question]]]:
    """Groups with questions whose answers follow from how they were made.

    Sizes and kinds of question take turns. A group has the question that it was made for and, with
    `every_question`, any others that have one right answer.
    """
    if "walk" not in loops or not loops.keys() - GAITS.keys():
        raise KineLMError(
            "Composing groups takes clips with straight walking and with standing, in each split."
        )
    if min(sizes, default=0) < 3:
        raise KineLMError("Composed groups need sizes of three people or more.")
    rng = np.random.default_rng(seed)
    examiner = Examiner(list(loops), rng)
    time = np.arange(int(SECONDS * rate) + 1) / rate
    for number in range(count):
        kind, size = KINDS[number % len(KINDS)], sizes[number // len(KINDS) % len(sizes)]
        for attempt in range(_ATTEMPTS):
            people = _Caster(loops, size, rng).cast(kind)
            paths = Paths(
                *(np.array([getattr(p, key) for p in people]) for key in ("start", "end", "facing"))
            )
            names = tuple(f"P{index + 1}" for index in range(size))
            scene = names, [person.action for person in people], paths
            if questions := examiner.ask([kind], *scene, balanced=attempt < _ATTEMPTS // 4):
                break
        else:
            raise KineLMError(f"No group of {size} with a {kind} question can be composed from these clips.")
        if every_question:
            questions += examiner.ask([other for other in KINDS if other != kind], *scene)
        keypoints = np.stack([_acted(person, time, rng) for person in people])
        yield Group(time, keypoints, LAYOUTS["body13"], names, source=f"composed {number}"), questions


def _acted(person: _Person, time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(T, 13, 3) joints. A stride is played at the pace that keeps the feet from sliding."""
    size, tempo, phase, side, chance, share = rng.random(6)
    size = 0.92 + 0.16 * size
    tempo = person.speed / (person.loop.speed * size) if person.speed else 0.85 + 0.3 * tempo
    joints = turned(size * person.loop.play(time * tempo + 2 * phase, side < 0.5), np.angle(person.facing))
    place = person.start + person.facing * person.speed * time
    joints[..., 0] += place.real[:, None]
    joints[..., 1] += place.imag[:, None]
    if chance < _PASSING_THROUGH:
        (joints if chance < _PASSING_THROUGH / 2 else joints[::-1])[: int(share * len(time) / 3) + 1] = np.nan
    return joints.astype(np.float32)


class _Caster:
    """Chooses what each person of one group does, and where."""

    def __init__(self, loops: Repertoire, size: int, rng: np.random.Generator) -> None:
        self.loops, self.size, self.rng = loops, size, rng
        self.people: list[_Person] = []
        self.radius = 1.3 * size**0.5
        # Each group has leanings of its own, so that counts vary.
        self.taste = dict(zip(loops, rng.dirichlet(np.ones(len(loops))), strict=True))
        self.gaits = [action for action in loops if action in GAITS]
        self.spot = [action for action in loops if action not in GAITS]

    def cast(self, kind: str) -> list[_Person]:
        """The people in a random order, so that their order says nothing."""
        rng = self.rng
        if kind == "odd":
            usual, odd = rng.choice(list(self.loops), 2, replace=False).tolist()
            actions = [odd] + [usual] * (self.size - 1)
        else:
            for pair in range(int(rng.integers(1, self.size // 2 + 1))):
                self._add(kind if kind in RELATIONS and not pair else RELATIONS[rng.integers(len(RELATIONS))])
            actions = [self._action(list(self.loops)) for _ in range(self.size - len(self.people))]
        for action in actions:
            self._add(action)
        return [self.people[index] for index in rng.permutation(self.size)]

    def _add(self, part: str) -> None:
        """Add one person with an action, or two in a relation, where they run into nobody."""
        while True:
            place = self.radius * self.rng.random() ** 0.5 * self._direction()
            new = self._pair(part) if part in RELATIONS else [self._person(part)]
            turn = self._direction()
            new = [p._replace(start=place + p.start * turn, facing=p.facing * turn) for p in new]
            if all(_closest(one, other) > _ROOM for one in new for other in self.people):
                self.people += new
                return
            self.radius *= 1.02

    def _pair(self, relation: str) -> list[_Person]:
        uniform = self.rng.uniform
        doer = self._person(self._action(self.spot if relation == "face" else self.gaits))
        if relation == "follow":
            other = self._person(doer.action)._replace(speed=doer.speed * uniform(0.97, 1.03))
            return [doer, other._replace(start=doer.start + complex(uniform(1, 2.6), uniform(-0.35, 0.35)))]
        other = self._person(self._action(list(self.loops) if relation == "pass" else self.spot))
        facing = -1 if other.speed else self._direction()
        if relation == "approach":
            start = doer.end + complex(uniform(0.7, 1.8), uniform(-0.3, 0.3))
        elif relation == "face":
            start = uniform(1, 2.8) * np.exp(1j * uniform(-0.2, 0.2))
        else:
            beside = complex(uniform(-0.3, 0.3), uniform(0.65, 1.2) * (-1) ** int(self.rng.integers(2)))
            start = beside + other.speed * SECONDS / 2
        return [doer, other._replace(start=start, facing=facing)]

    def _person(self, action: str) -> _Person:
        """Someone who faces +X, and is at the origin halfway through. Every performer is as likely."""
        performer = self.loops[action][self.rng.integers(len(self.loops[action]))]
        loop = performer[self.rng.integers(len(performer))]
        speed = loop.speed * self.rng.uniform(0.9, 1.1)
        return _Person(action, loop, speed, -speed * SECONDS / 2, 1)

    def _action(self, among: list[str]) -> str:
        shares = np.cumsum([self.taste[action] for action in among])
        return among[int(shares.searchsorted(self.rng.random() * shares[-1]))]

    def _direction(self) -> complex:
        return complex(np.exp(2j * np.pi * self.rng.random()))


def _closest(one: _Person, other: _Person) -> float:
    offset = other.start - one.start
    drift = other.end - one.end - offset
    share = min(max(-(offset / drift).real, 0), 1) if drift else 0
    return abs(offset + share * drift)
