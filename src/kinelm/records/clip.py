"""One recording with everything known about it: what an importer hands to a corpus."""

from dataclasses import dataclass, field

import numpy as np

from kinelm.records.motion import Motion
from kinelm.records.scene import Scene
from kinelm.records.tracking import Tracking

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Caption:
    """A sentence about the motion between two times, in seconds on the motion's clock."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Question:
    """A question about scene number `scene` of a clip, asked at `time` or, if None, at any time."""

    question: str
    answer: str
    kind: str = "other"
    scene: int = 0
    time: float | None = None


@dataclass(frozen=True, eq=False)
class Stream:
    """Any further input over time, such as video features: `time` (T,) seconds and `values` (T, C)."""

    time: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Clip:
    """A motion with its text and surroundings, all in one world and on one clock.

    Attributes:
        name: Unique within `source`.
        source: The data set that the clip comes from.
        tracking: What devices measured. None takes the three points from the body.
        weight: How often training draws this clip's frames, relative to others.
        scenes: Rooms that the motion fits in. Training picks one at random.
        streams: Further inputs by name. "video" holds image features, and belongs to the first scene.
        generated: Which of "motion", "scenes", "video", "captions" and "questions" were not recorded.
        variant: Which of the source's skeletons the clip has, if there are several.
    """

    name: str
    motion: Motion
    source: str
    split: str = "train"
    subject: str = ""
    tracking: Tracking | None = None
    weight: float = 1.0
    captions: list[Caption] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    streams: dict[str, Stream] = field(default_factory=dict)
    generated: tuple[str, ...] = ()
    variant: str = ""
