"""Causal filters over unevenly spaced samples. Each gives the same result however its input is divided."""

import numpy as np

#: Seconds in which the difference left by a lost tracker, and by one that returns, falls to 1/e.
LOSS, RETURN = 0.25, 0.1
#: Per second: how fast the body turns to a new estimate.
AGILITY = 30.0
#: Seconds of its own velocity by which an estimate is carried on, at most.
LEAD = 0.12


class Previous:
    """Gives for each row the one before it. The very first row stands for its own."""

    last: np.ndarray | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        before = np.concatenate([rows[:1] if self.last is None else self.last, rows[:-1]])
        self.last = rows[-1:].copy()
        return before


class Recurrence:
    """`value = keep * value + add`, row after row."""

    def __init__(self, start: np.ndarray | float = 0.0) -> None:
        self.value = start

    def __call__(self, keep: np.ndarray, add: np.ndarray) -> np.ndarray:
        values = np.empty(add.shape)
        for row in range(len(add)):
            values[row] = self.value = keep[row] * self.value + add[row]
        return values

    def held(self, rows: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """Each row where it is `fresh`, and elsewhere the last that was."""
        return self(~fresh, np.where(fresh, rows, 0))


class Easing:
    """Passes values through, but spreads over time the step where a measurement ends or returns."""

    def __init__(self) -> None:
        self._goals, self._measured = Previous(), Previous()
        self._doubt, self._rest = Recurrence(), Recurrence()

    def __call__(self, goals: np.ndarray, measured: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`goals` are (n, points, k), `measured` is (n, points), and `steps` (n,) seconds since the last row."""
        measured = measured[..., None]
        switched = measured != self._measured(measured)
        keep = np.exp(-steps[:, None, None] / np.where(measured, RETURN, LOSS))
        # The guess that replaces a measurement takes a moment to settle, so its first moves are spread too.
        doubt = self._doubt(keep * ~(measured | switched), switched)
        return goals + self._rest(keep, keep * doubt * (self._goals(goals) - goals))


class Follower:
    """A curve through a series of estimates, without a step in its value or its velocity.

    It carries the newest estimate on at that estimate's velocity, so steady motion has no lag. What is
    left of the curve before dies away as a critically damped spring does.
    """

    def __init__(self, time: float, value: np.ndarray, velocity: np.ndarray) -> None:
        self._time, self._since = time, time
        self._terms = np.stack([value, velocity, 0 * value, 0 * value])

    def aim(self, time: float, value: np.ndarray, velocity: np.ndarray, since: float) -> None:
        """Take in an estimate for `time`. The curve stays as it was up to `since`."""
        present = self._state(since)
        self._time, self._since = time, since
        self._terms = np.stack([value, velocity, 0 * value, 0 * value])
        self._terms[2:] = present - self._state(since)

    def at(self, time: np.ndarray) -> np.ndarray:
        """(n, k) values at (n,) times."""
        ahead, age = LEAD * np.tanh((time - self._time) / LEAD), time - self._since
        fade = np.exp(-AGILITY * age)
        return np.array([np.ones_like(age), ahead, (1 + AGILITY * age) * fade, age * fade]).T @ self._terms

    def _state(self, time: float) -> np.ndarray:
        """(2, k) value and velocity."""
        pace, age = 1 - np.tanh((time - self._time) / LEAD) ** 2, time - self._since
        fade = np.exp(-AGILITY * age)
        rates = np.array([0, pace, -(AGILITY**2) * age * fade, (1 - AGILITY * age) * fade])
        return np.array([self.at(np.array([time]))[0], rates @ self._terms])
