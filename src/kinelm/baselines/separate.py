"""A composite that answers each of its tasks in a pass of its own."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Literal

import torch
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.geometry import pose_features
from kinelm.geometry.placement import Body
from kinelm.geometry.rotations import heading, turn
from kinelm.inference.decoded import Decoded
from kinelm.language.decoding import Sampling, decode
from kinelm.language.template import Task
from kinelm.models.composite import MotionLM
from kinelm.models.method import window_seeds
from kinelm.models.narrating import FUTURE_TEXT, PAST_TEXT
from kinelm.models.readout import FUTURE, PAST
from kinelm.records.windows import Batch, Outputs
from kinelm.registry import register


@register("baselines")
class Separate(MotionLM):
    """Joins the outputs of tasks that each give some of them. The other arguments are MotionLM's.

    Each output is that of the first task that has it. A later task that has a past too is given the one
    that was decoded, as EgoLM's motion-to-motion task is.

    Args:
        past: "recorded" gives the corpus's true past instead, and scores no tracking. It is for `validate`
            and `test` alone.
    """

    def __init__(self, past: Literal["decoded", "recorded"] = "decoded", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.past = past

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"past": self.past}

    def decode_windows(
        self,
        batch: Batch,
        seeds: Sequence[int],
        modes: int,
        obstacles: list[Tensor | None] | None = None,
        on_motion: Callable[[Decoded], None] | None = None,
    ) -> Decoded:
        if self.past == "recorded":
            raise KineLMError(
                'This model forecasts from the true past, so it needs a corpus. Set past: "decoded".'
            )
        return self._in_turn(self.tasks, Decoded(), batch, seeds, modes, obstacles)

    def outputs(self, batch: Batch, modes: int = 3, seed: int = 0) -> Outputs:
        if self.past != "recorded":
            return super().outputs(batch, modes, seed)
        tasks = [task for task in self.tasks if FUTURE in task.names]
        found = self._in_turn(
            tasks, Decoded(_true_body(batch)), Batch(batch.inputs), window_seeds(batch, seed), modes, None
        )
        return replace(found.outputs(), past_joints=None, past_rotations=None)

    @torch.no_grad()
    def _in_turn(
        self,
        tasks: list[Task],
        found: Decoded,
        batch: Batch,
        seeds: Sequence[int],
        modes: int,
        obstacles: list[Tensor | None] | None,
    ) -> Decoded:
        for task in tasks:
            tracks = PAST in task.names and found.past is None
            if not (modes or tracks or PAST_TEXT in task.names):
                continue
            if task.names & {PAST, FUTURE}:
                alone, values = copy.copy(self), dict(batch.values)
                alone.tasks = [task]
                if found.past is not None and PAST in task.names:
                    with torch.autocast(self.device.type, enabled=False):
                        features = pose_features.encode(found.past.root, found.past.local)
                    values[PAST] = self.tokenizer.encode(features).tolist()
                part = MotionLM.decode_windows(alone, Batch(batch.inputs, values), seeds, modes, obstacles)
            else:
                part = self._texts(task, batch, seeds, modes)
            missing = [field.name for field in fields(found) if getattr(found, field.name) is None]
            found = replace(found, **{name: getattr(part, name) for name in missing})
        # Only legal tokens are drawn, and each task has counted for its own number of rows.
        return replace(found, broken=None, planted=self.refiner is not None)

    def _texts(self, task: Task, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        """A task without motion. Its one description of the future stands for every mode."""
        skip = () if modes else (FUTURE_TEXT,)
        said = decode(
            self.prompts(batch), task, seeds, Sampling(brevity=self.brevity), batch.values, skip
        ).values
        return Decoded(
            past_text=[text or "" for text in said.get(PAST_TEXT, [])] or None,
            future_text=[[text or ""] * modes for text in said.get(FUTURE_TEXT, [])] or None,
        )


def _true_body(batch: Batch) -> Body:
    """The past's 52 frames, in the window's frame."""
    truth = batch.truth
    assert truth is not None and batch.offsets is not None
    features = batch.values[PAST]["features"]
    path, angle = pose_features.travel(features)
    start = heading(truth.past_rotations[:, -1, 0]) - angle[:, -1]
    origin = truth.past_joints[:, -1, 0] - turn(path[:, -1], start)
    with torch.autocast(features.device.type, enabled=False):
        return Body(*pose_features.decode(features, origin, start), batch.offsets)
