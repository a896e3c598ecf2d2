"""Questions about a group of people, answered and saved."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.utilities import move_data_to_device

from kinelm.data.groups.actions import ACTIONS
from kinelm.data.groups.batches import GroupView, group_batch, view_of
from kinelm.data.groups.naming import Cast
from kinelm.data.groups.pose_estimation import PoseEstimator, default_estimator, with_video
from kinelm.data.groups.relations import RELATIONS
from kinelm.errors import KineLMError
from kinelm.files import staged_files
from kinelm.metrics.groups import answers
from kinelm.records import Video
from kinelm.records.group import Group
from kinelm.viewer import write_group_page

FORMAT = 1


@dataclass(frozen=True)
class Description:
    """A group, questions about it and a model's answers."""

    group: Group
    questions: list[str]
    answers: list[str]
    model: str

    def save(self, folder: str | Path) -> None:
        """Write `result.json`, and `index.html`, which plays the group back."""
        pairs = list(zip(self.questions, self.answers, strict=True))
        result = {
            "format": FORMAT,
            "people": self.group.names,
            "start_s": float(self.group.time[0]),
            "end_s": float(self.group.time[-1]),
            "answers": [{"question": question, "answer": answer} for question, answer in pairs],
            "model": self.model,
        }
        with staged_files(Path(folder)) as scratch:
            (scratch / "result.json").write_text(json.dumps(result, indent=1), encoding="utf-8")
            write_group_page(scratch / "index.html", self.group, pairs, Path(self.group.source).name)


def describe(
    model: Any,
    group: Group | None,
    questions: str | Sequence[str],
    video: Video | None = None,
    estimator: PoseEstimator | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Description:
    """Answer questions about a group. They may call its people by their `names`.

    Args:
        model: A composite with a group encoder.
        group: None estimates the people from `video`.
        video: Starts with the group. A model that reads video is shown its frames too.
        estimator: For video alone. The default is `TopDownEstimator`, which gives 2D keypoints.
        start, end: Look only at the time between these, in seconds on the group's clock.
    """
    view, asked = view_of(model), [questions] if isinstance(questions, str) else list(questions)
    if not asked or not all(question.strip() for question in asked):
        raise KineLMError("--question is empty. Ask something, such as: How many people walk?")
    if group is None:
        if video is None:
            raise KineLMError("There is nobody to describe. Give keypoints, BVH files or a video.")
        if estimator is None:
            check_posable(view, video)
        group = (estimator or default_estimator())(video, view.rate)
    elif video is not None and not view.image_model:
        raise KineLMError(f"The model ({model.source}) reads no video beside keypoints. Leave --video out.")
    if video is not None and view.image_model:
        group = with_video(group, video, view.image_model)
    group = _between(group, start, end)
    seen, said, was_training = view.of(group), [], model.training
    if not seen.present.any():
        raise KineLMError(f"{group.source}: nobody is seen at the model's {view.rate:g} frames a second.")
    try:
        for question in asked:
            cast = _cast(group, question)
            batch = move_data_to_device(group_batch([seen], [cast], [question], view), model.device)
            with torch.inference_mode():
                said.append(cast.from_roster(answers(model.eval(), batch)[0]))
    finally:
        model.train(was_training)
    return Description(group, asked, said, model.source)


def check_posable(view: GroupView, video: Video) -> None:
    """Refuse a model that cannot read `TopDownEstimator`'s keypoints, before that is loaded and run."""
    if view.dimensions != 2:
        raise KineLMError(f"{video.name} gives 2D keypoints, so it needs a model with `dimensions: 2`.")


def _between(group: Group, start: float | None, end: float | None) -> Group:
    if start is None and end is None:
        return group
    within = (group.time >= (group.time[0] if start is None else start) - 1e-6) & (
        group.time <= (group.time[-1] if end is None else end) + 1e-6
    )
    if not within.any():
        raise KineLMError(
            f"{group.source} lasts from {group.time[0]:.2f} s to {group.time[-1]:.2f} s, "
            "and has no frame between --start and --end."
        )
    return group.sample(group.time[within])


def _cast(group: Group, question: str) -> Cast:
    """The cast, unless a name and a word may be mistaken for each other."""
    cast = Cast(group.names, question)
    for name, mention in zip(group.names, cast.mentions, strict=True):
        if mention and name.lower() in (*ACTIONS, *RELATIONS, "people", "one"):
            raise KineLMError(f"{name!r} is both a person and a word of the question. Give other --names.")
    if strangers := re.findall(r"(?<=\w )[A-Z]\w+", cast.without_names(question)):
        warnings.warn(
            f"Nobody is called {strangers[0]}. The people are {', '.join(group.names)}.", stacklevel=3
        )
    return cast
