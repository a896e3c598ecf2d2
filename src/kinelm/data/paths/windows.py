"""Cuts windows out of tracks, a whole batch at a time, the same for training and for a user's file.

A window's frame has its origin at the last observed point, +X along the last step and +Y to its left.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from kinelm.data.paths.text import write_points
from kinelm.data.paths.tracks import Tracks
from kinelm.errors import KineLMError
from kinelm.records.paths import NEIGHBOUR_STEPS
from kinelm.records.windows import Batch

#: The values that a prompt may hold. All others are answers.
PROMPT_VALUES = ("steps", "history_text", "goal_text")
NO_GOAL = "unknown"
_AS_COMPLEX = np.array([1, 1j])


@dataclass(frozen=True)
class Variation:
    """How training windows are varied. Those with video are never mirrored, reversed or scaled.

    Attributes:
        mirror, reverse: The chances of swapping left and right, and of walking the path backwards.
        scaled: The chance that all distances are multiplied by a factor from `scale`.
        noisy: The chance that the observed points get noise, of a size up to `noise` metres.
        drop_inputs: The chance that the neighbours, and likewise the video, are withheld.
        goal: The chance that the goal is shown, to a model whose prompt has one.
    """

    mirror: float = 0.5
    reverse: float = 0.5
    scaled: float = 0.5
    scale: tuple[float, float] = (0.7, 2.4)
    noisy: float = 0.4
    noise: float = 0.05
    drop_inputs: float = 0.1
    goal: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.scale[0] <= self.scale[1] or self.noise < 0:
            raise KineLMError(
                "data.variation needs a scale of two rising factors above 0, and no noise below 0."
            )


class Frames(NamedTuple):
    """Each window's frame: its origin and the direction of its +X in the world, as (batch,) complex numbers."""

    origin: np.ndarray
    heading: np.ndarray

    def enter(self, points: np.ndarray) -> np.ndarray:
        """(batch, ..., 2) from the world into the frames."""
        return _as_pairs((((points @ _AS_COMPLEX).T - self.origin) / self.heading).T)

    def leave(self, points: np.ndarray) -> np.ndarray:
        return _as_pairs(((points @ _AS_COMPLEX).T * self.heading + self.origin).T)


def own_frame(history: np.ndarray) -> Frames:
    """The frames of (batch, observed, 2) histories. A walker who has stopped faces along their last move."""
    path = history @ _AS_COMPLEX
    steps = np.column_stack([np.diff(path)[:, ::-1], np.ones(len(path))])
    step = steps[np.arange(len(path)), (np.abs(steps) > 1e-6).argmax(1)]
    return Frames(path[:, -1], step / np.abs(step))


@dataclass
class Windows:
    """Windows in metres. `future` has no points, and no goal is shown, where the future is not known."""

    history: np.ndarray
    future: np.ndarray
    goal: np.ndarray
    has_goal: np.ndarray
    others: np.ndarray
    has_others: np.ndarray
    video: np.ndarray | None
    has_video: np.ndarray

    @classmethod
    def cut(
        cls,
        tracks: Tracks,
        rows: np.ndarray,
        observed: int,
        steps: int = 0,
        goal_steps: int = 0,
        backwards: np.ndarray | bool = False,
    ) -> "Windows":
        """The windows whose last observed points are `rows`. A goal past the track's end is put at its end."""
        now, way = rows[:, None], np.where(backwards, -1, 1).reshape(-1, 1)
        past, ahead = way * np.arange(1 - observed, 1), way * np.arange(1, steps + 1)
        goal = rows + way[:, 0] * tracks.same_track(now, way * np.arange(1, goal_steps + 1)).sum(1)
        near = tracks.nearest[rows]
        seen = tracks.same_track(near, past[:, -NEIGHBOUR_STEPS, None])
        others = (near[..., None] + past[:, None, -NEIGHBOUR_STEPS:]) * seen[..., None]
        frames = tracks.frame[now + past]
        video = tracks.video[frames].astype(np.float32) if len(tracks.video) else None
        history, future, goals, people = (tracks.points[at] for at in (now + past, now + ahead, goal, others))
        return cls(
            history, future, goals, np.full(len(rows), goal_steps > 0), people, seen, video, frames >= 0
        )

    def vary(self, how: Variation, rng: np.random.Generator) -> np.ndarray:
        """Vary the windows in place, and return their histories as they would be without noise."""
        count, free = len(self.history), ~self.has_video.any(1)

        def lots(chance: float) -> np.ndarray:
            return rng.random(count) < chance

        low, high = np.log(how.scale)
        size = np.exp(rng.uniform(low, high, count) * (free & lots(how.scaled)))
        factor = np.column_stack([size, np.where(free & lots(how.mirror), -size, size)])[:, None]
        noise = (rng.uniform(0, how.noise, count) * lots(how.noisy))[:, None, None]
        exact = self.history * factor
        self.history = exact + noise * rng.standard_normal(self.history.shape)
        self.others = self.others * factor[:, None] + noise[:, None] * rng.standard_normal(self.others.shape)
        self.future, self.goal = self.future * factor, self.goal * factor[:, 0]
        self.has_others &= ~lots(how.drop_inputs)[:, None]
        self.has_video &= ~lots(how.drop_inputs)[:, None]
        self.has_goal &= lots(how.goal)
        return exact

    def centre(self) -> Frames:
        """Move each window from the world into its own frame, and return the frames."""
        frames = own_frame(self.history)
        self.history, self.future, self.goal, self.others = map(
            frames.enter, (self.history, self.future, self.goal, self.others)
        )
        return frames

    def prompt(self, steps: list[int], as_text: bool = True) -> Batch:
        """All that a model may be shown of centred windows, and how many points each asks for."""
        history = torch.tensor(self.history, dtype=torch.float32)
        inputs = {
            "history": {"points": history, "mask": torch.ones(history.shape[:2], dtype=torch.bool)},
            "goal": {
                "points": torch.tensor(self.goal[:, None]).float(),
                "mask": torch.tensor(self.has_goal[:, None]),
            },
            "neighbours": {
                "points": torch.tensor(self.others, dtype=torch.float32),
                "own": history[:, -NEIGHBOUR_STEPS:],
                "mask": torch.tensor(self.has_others),
            },
        }
        if self.video is not None:
            inputs["video"] = {"features": torch.tensor(self.video), "mask": torch.tensor(self.has_video)}
        values = {"steps": [str(count) for count in steps]}
        if as_text:
            goals = zip(self.goal.tolist(), self.has_goal, strict=True)
            values["history_text"] = [write_points(row) for row in self.history.tolist()]
            values["goal_text"] = [write_points([goal]) if shown else NO_GOAL for goal, shown in goals]
        return Batch(inputs, values)


def without_goal(batch: Batch) -> Batch:
    inputs = {name: given for name, given in batch.inputs.items() if name != "goal"}
    return Batch(inputs, batch.values | {"goal_text": [NO_GOAL] * len(batch)})


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], -1)
