"""Rationales: a future path cut by curvature into left, straight and right, and put into words."""

import re
from itertools import groupby

import numpy as np

from kinelm.data.paths.text import write_points
from kinelm.data.paths.tracks import Tracks
from kinelm.data.paths.windows import own_frame
from kinelm.data.questions import Asker
from kinelm.records import Video

#: Radians a metre: a bend of 5 m radius or tighter is a turn.
CURVATURE = 0.2
#: Metres a second below which a walker stands, and has no direction to bend.
_STANDING = 0.2
_WORDS = {"straight": "go straight", "left": "turn left", "right": "turn right", "stand": "stand still"}
_REQUEST = (
    "The image shows a walker's last views, the latest on the right. In metres, with x ahead and y to the left, "
    "they came along {history} Next they will do this: {moves} Explain why in two short sentences. "
    "First name the obstacles and where they are, then say what the walker does."
)
_VIEWS = 3


def moves(history: np.ndarray, future: np.ndarray, interval: float) -> np.ndarray:
    """(..., steps) of "left", "straight", "right" or "stand", for (..., points, 2) paths in metres."""
    steps = np.diff(np.concatenate([history[..., -2:, :], future], -2), axis=-2) @ np.array([1, 1j])
    moving = np.abs(steps) >= _STANDING * interval
    turns = np.angle(steps[..., 1:] * steps[..., :-1].conj()) * (moving[..., 1:] & moving[..., :-1])
    # Over three steps, so that a wobble is no turn.
    near = np.abs(np.subtract.outer(*[np.arange(turns.shape[-1])] * 2)) <= 1
    curvature = turns @ near / np.maximum(np.abs(steps[..., 1:]) @ near, 1e-9)
    cases = [~moving[..., 1:], curvature > CURVATURE, curvature < -CURVATURE]
    return np.select(cases, ["stand", "left", "right"], "straight")


def segments(labels: np.ndarray) -> list[str]:
    """The moves of one path in order. One that lasts a single step is dropped, if any lasts longer."""
    runs = [(str(label), len(list(run))) for label, run in groupby(labels)]
    kept = [label for label, length in runs if length > 1] or [label for label, _ in runs]
    return [label for label, _ in groupby(kept)]


def by_rule(labels: np.ndarray) -> str:
    return ", then ".join(_WORDS[label] for label in segments(labels)).capitalize() + "."


def by_model(ask: Asker, views: list[np.ndarray], history: np.ndarray, labels: np.ndarray) -> str:
    """A vision-language model's words. Where they do not name the true moves in order, the rule's follow."""
    request = _REQUEST.format(history=write_points(history.tolist()), moves=by_rule(labels))
    reply = " ".join(ask(np.concatenate(views, 1), request, 64).split())
    return (
        reply
        if re.search(".*".join(segments(labels)), reply.lower())
        else f"{reply} {by_rule(labels)}".strip()
    )


def write_rationales(
    tracks: Tracks, video: Video, ask: Asker, interval: float, observed: int, steps: int, every: int
) -> dict[int, str]:
    """Model-labelled rationales for every so many windows of one walker, whose video starts at tick 0."""
    waiting, written = tracks.windows(observed, steps)[::every].tolist()[::-1], {}
    views: list[np.ndarray] = []
    for time, image in video.frames(1 / interval):
        while waiting and views and time > tracks.tick[waiting[-1]] * interval + 1e-3:
            row = waiting.pop()
            path = tracks.points[None, row + 1 - observed : row + 1 + steps]
            history, future = np.split(own_frame(path[:, :observed]).enter(path)[0], [observed])
            written[row] = by_model(ask, views, history, moves(history, future, interval))
        if not waiting:
            break
        views = [*views[1 - _VIEWS :], image]
    return written
