"""Questions about composed groups, with answers kept in balance so that a question alone says little."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kinelm.data.groups.relations import RELATIONS, Paths, relations
from kinelm.records import Question

KINDS = (*RELATIONS, "count", "odd", "action")
NOBODY = "nobody"
ACTION_QUESTION = "What does {} do?"
_NUMBERS = ("none", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
#: The largest share that one answer may have among those to a count, and that "nobody" may have.
_COUNT_SHARE, _NOBODY_SHARE = 0.22, 0.12
#: A question's wording, the person named in it, its answer, and the largest share that this answer may have.
_Draft = tuple[str, str, str, float]


class Examiner:
    """Asks about one group after another, and passes over answers that have been given too often."""

    def __init__(self, actions: list[str], rng: np.random.Generator) -> None:
        self.actions, self.rng = actions, rng
        self.given: Counter[tuple[str, str]] = Counter()
        self.asked: Counter[str] = Counter()

    def ask(
        self,
        kinds: Sequence[str],
        names: Sequence[str],
        actions: list[str],
        paths: Paths,
        balanced: bool = True,
    ) -> list[Question]:
        """At most one question of each kind, about people who do these actions along these paths."""
        found, related = [], relations(paths)
        for kind in kinds:
            drafts = list(
                _about_pairs(kind, *related[kind], names)
                if kind in RELATIONS
                else self._about_actions(kind, actions, names)
            )
            for index in self.rng.permutation(len(drafts)):
                wording, name, answer, share = drafts[index]
                if not balanced or self.given[wording, answer] < share * (self.asked[wording] + 1):
                    self.given[wording, answer] += 1
                    self.asked[wording] += 1
                    found.append(Question(wording.format(name), answer, kind))
                    break
        return found

    def _about_actions(self, kind: str, actions: list[str], names: Sequence[str]) -> Iterator[_Draft]:
        counts, share = Counter(actions), 1.1 / len(self.actions)
        if kind == "count":
            for action in self.actions:
                number = _NUMBERS[counts[action]] if counts[action] < len(_NUMBERS) else str(counts[action])
                yield f"How many people {action}?", "", number, _COUNT_SHARE
        elif kind == "action":
            for name, action in zip(names, actions, strict=True):
                yield ACTION_QUESTION, name, _does(action), share
        elif sorted(counts.values()) == [1, len(actions) - 1]:
            odd = counts.most_common()[-1][0]
            yield "What does the odd one out do?", "", _does(odd), share
            yield "Who is the odd one out?", "", names[actions.index(odd)], 1


def _about_pairs(
    relation: str, clear: np.ndarray, maybe: np.ndarray, names: Sequence[str]
) -> Iterator[_Draft]:
    for wording, sure, possible in (
        (f"Whom does {{}} {relation}?", clear, maybe),
        (f"Who {_does(relation)} {{}}?", clear.T, maybe.T),
    ):
        for name, row, candidates in zip(names, sure, possible.sum(1).tolist(), strict=True):
            if not candidates:
                yield wording, name, NOBODY, _NOBODY_SHARE
            elif candidates == 1 and row.any():
                yield wording, name, names[row.argmax()], 1


def _does(verb: str) -> str:
    return verb + ("es" if verb.endswith(("ss", "ch")) else "s")
