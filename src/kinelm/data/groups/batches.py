"""Groups and questions as a model's input, in training and in use alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from kinelm.data.groups.naming import Cast
from kinelm.errors import KineLMError
from kinelm.records.group import Group
from kinelm.records.windows import Batch

#: The prompt's slot for a group, and the text values of a task about one.
SLOT, QUESTION, ANSWER = "group", "question", "answer"


@dataclass(frozen=True)
class GroupView:
    """What a model reads: which keypoints, in 2D or 3D, at what rate, and which features of video, if any."""

    layout: tuple[str, ...]
    dimensions: int
    rate: float
    image_model: str | None = None

    def of(self, group: Group) -> Group:
        """The group as the model reads it."""
        if group.dimensions != self.dimensions:
            raise KineLMError(
                f"{group.source}: the keypoints are {group.dimensions}D, and the model knows {self.dimensions}D "
                f"layouts only. Train one with `dimensions: {group.dimensions}`."
            )
        if self.image_model and group.video is not None and group.image_model != self.image_model:
            raise KineLMError(
                f"{group.source}: the video features are {group.image_model}'s, and the model reads "
                f"{self.image_model}'s. Prepare the data with --features {self.image_model}."
            )
        return group.in_layout(self.layout).at_rate(self.rate)


def view_of(model: Any) -> GroupView:
    """What a composite reads of a group."""
    if SLOT not in getattr(model, "encoders", ()):
        raise KineLMError(f"The model has no encoder for {SLOT!r}. Train one with `kinelm recipe groups`.")
    return model.encoders[SLOT].human.view


def group_batch(
    groups: Sequence[Group], casts: Sequence[Cast], questions: Sequence[str], view: GroupView
) -> Batch:
    """One row for each group and question. People go by their roster names, so their order changes nothing."""
    groups = [view.of(group) for group in groups]
    people, frames = (max(group.keypoints.shape[axis] for group in groups) for axis in (0, 1))
    keypoints = np.full((len(groups), people, frames, len(view.layout), view.dimensions), np.nan, np.float32)
    labels, mentions = np.zeros((2, len(groups), people), np.int64)
    for row, (group, cast) in enumerate(zip(groups, casts, strict=True)):
        order = np.lexsort((np.array(group.names), cast.labels))
        keypoints[row, : len(order), : len(group.time)] = group.normalised()[order]
        labels[row, : len(order)], mentions[row, : len(order)] = cast.labels[order], cast.mentions[order]
    mask = np.isfinite(keypoints).all(-1).any(-1)
    arrays = {"keypoints": keypoints, "mask": mask, "labels": labels, "mentions": mentions}
    if view.image_model and any(group.video is not None for group in groups):
        arrays |= _videos(groups)
    asked = [cast.to_roster(question) for cast, question in zip(casts, questions, strict=True)]
    return Batch({SLOT: {key: torch.from_numpy(array) for key, array in arrays.items()}}, {QUESTION: asked})


def _videos(groups: Sequence[Group]) -> dict[str, np.ndarray]:
    """Features of the frames within each group's time, and their seconds from its start. Padding has NaN there."""
    shown = {}
    for row, group in enumerate(groups):
        if group.video is not None:
            within = (group.video.time >= group.time[0] - 0.5) & (group.video.time <= group.time[-1] + 0.5)
            shown[row] = group.video.time[within] - group.time[0], group.video.values[within]
    frames, width = (max(1, *(values.shape[axis] for _, values in shown.values())) for axis in (0, 1))
    video = np.zeros((len(groups), frames, width), np.float32)
    seconds = np.full(video.shape[:2], np.nan, np.float32)
    for row, (time, values) in shown.items():
        seconds[row, : len(time)], video[row, : len(time)] = time, values
    return {"video": video, "video_time": seconds}
