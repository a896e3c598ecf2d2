"""Names for people. A model knows only the roster, so users' names are swapped for its names and back."""

import re
from collections.abc import Callable, Sequence

import numpy as np

ROSTER = (
    *("Ann", "Ben", "Carl", "Dan", "Eve", "Fred", "Greg", "Helen", "Ian", "Joe", "Kim", "Lee"),
    *("Mia", "Ned", "Oscar", "Pam", "Roy", "Sam", "Tom", "Uma", "Vera", "Walt", "Yuri", "Zoe"),
)
#: A question's first name is told apart from its later ones.
MENTIONS = 2


class Cast:
    """Gives the people of one group names from the roster, whatever their order.

    Those that the question names come first. With more people than names, the rest go without.

    Args:
        rng: Deals the names at random. Without it they go in alphabetical order.

    Attributes:
        labels: (people,) each person's place in the roster, counted from one. Zero is no name.
        mentions: (people,) one for the first person that the question names, two for others, and else zero.
    """

    def __init__(self, names: Sequence[str], question: str, rng: np.random.Generator | None = None) -> None:
        self._people = {name.lower(): index for index, name in enumerate(names)}
        self._names, self._pattern = names, _any_of(names)
        named = [self._person(match) for match in self._pattern.finditer(question)]
        # A roster name that the question uses for someone who is not here must not be given to anyone.
        taken = set(_IN_ROSTER.findall(self.without_names(question)))
        free = [place + 1 for place, name in enumerate(ROSTER) if name not in taken]
        order = sorted(range(len(names)), key=lambda index: names[index].lower())
        if len(order) > len(free):
            order = list(dict.fromkeys([*named, *order]))[: len(free)]
        self.labels, self.mentions = np.zeros((2, len(names)), int)
        self.labels[order] = (free if rng is None else rng.permutation(free))[: len(order)]
        self.mentions[named], self.mentions[named[:1]] = MENTIONS, 1

    def to_roster(self, text: str) -> str:
        """A user's text as the model reads it."""
        return _swapped(text, self._pattern, self._roster_name)

    def from_roster(self, text: str) -> str:
        """The model's text as the user reads it."""
        own = {ROSTER[label - 1]: name for label, name in zip(self.labels, self._names, strict=True) if label}
        return _swapped(text, _IN_ROSTER, lambda match: own.get(match[0]))

    def without_names(self, text: str) -> str:
        return self._pattern.sub("someone", text)

    def _person(self, match: re.Match[str]) -> int:
        return self._people[match[0].lower()]

    def _roster_name(self, match: re.Match[str]) -> str | None:
        label = self.labels[self._person(match)]
        return ROSTER[label - 1] if label else None


def _any_of(names: Sequence[str]) -> re.Pattern[str]:
    """Whole names in any letter case. A name of one letter keeps its case, so that "a" is still a word."""
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    choices = (re.escape(name) if len(name) == 1 else f"(?ai:{re.escape(name)})" for name in longest_first)
    return re.compile(rf"(?<!\w)(?:{'|'.join(choices)})(?!\w)")


def _swapped(text: str, pattern: re.Pattern[str], new: Callable[[re.Match[str]], str | None]) -> str:
    return pattern.sub(lambda match: new(match) or match[0], text)


_IN_ROSTER = re.compile(rf"\b(?:{'|'.join(ROSTER)})\b")
