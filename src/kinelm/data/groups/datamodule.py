"""Batches of questions about groups, numbered as `WindowData` numbers its own."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from kinelm.data.datamodule import WindowData
from kinelm.data.groups.batches import ANSWER, SLOT, GroupView, group_batch, view_of
from kinelm.data.groups.corpus import GroupCorpus, StoredGroup
from kinelm.data.groups.naming import Cast
from kinelm.data.rooms.room import turned
from kinelm.errors import KineLMError
from kinelm.records.group import Group
from kinelm.records.windows import Batch

#: Training batches that are drawn together and then sorted by group size, which saves most of the padding.
_POOL = 12


class GroupData(WindowData):
    """Random questions for training, and each question once for validation and test.

    A 2D model sees 3D groups through a camera at a random place. Without a trainer, set `view` yourself.

    Args:
        corpus: A folder made by `kinelm prepare groups` or by a recipe.
        batch_size: Questions per batch and process.
        eval_batch_size: The same outside training. None is `batch_size`.
        motion: False sets every keypoint to zero, and leaves the model only who is there and when.
        workers: Loader processes. They do not change the batches.
        seed: Chooses the training questions. None follows `seed_everything`.
    """

    scorer = "kinelm.metrics.groups:GroupScorer"

    def __init__(
        self,
        corpus: str,
        batch_size: int = 32,
        eval_batch_size: int | None = None,
        motion: bool = True,
        workers: int = 0,
        seed: int | None = None,
    ) -> None:
        self.groups, self.motion = GroupCorpus(corpus), motion
        self.groups.groups()
        super().__init__(str(self.groups.text), batch_size, eval_batch_size, workers=workers, seed=seed)
        self.view: GroupView | None = None

    def setup(self, stage: str) -> None:
        if self.trainer is not None:
            self.view = view_of(self.trainer.lightning_module.product())  # type: ignore[operator]

    def summary(self, split: str = "train") -> dict[str, Any]:
        return self.groups.summary(split)

    def batches(self, split: str, training: bool = False) -> Any:
        """The batches of a split, by number."""
        return QuestionBatches(self, split, training)

    def has(self, split: str) -> bool:
        return bool(self.groups.groups(split))

    def predict_dataloader(self) -> DataLoader:
        raise KineLMError("`predict` is for windows of one person. Use `kinelm describe` or `kinelm test`.")


class QuestionBatches(Dataset):
    """Maps a number to a batch. Beside question and answer, its values hold each row's `id`, `kind` and `size`."""

    def __init__(self, data: GroupData, split: str, training: bool) -> None:
        if data.view is None:
            raise KineLMError("GroupData has no trainer, so set its `view` to the model's first.")
        self.view, self.motion, self.training = data.view, data.motion, training
        self.size, self.seed = (data.batch_size, data.seed) if training else (data.eval_batch_size, 0)
        groups = sorted(data.groups.groups(split), key=lambda group: group.size)
        self.items = [(group, question) for group in groups for question in group.questions]
        if not self.items:
            raise KineLMError(
                f"{data.groups.folder} has no {split} questions. Give some that split in index.csv."
            )
        # A group that the model cannot read would otherwise end a training whenever it is first drawn.
        for group in {group.form: group for group in groups}.values():
            self.view.of(self._read(group, np.random.default_rng(0)))

    def __len__(self) -> int:
        return math.ceil(len(self.items) / self.size)

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Batch:
        ids, groups, casts = self._ids(index), [], []
        questions = [self.items[number][1] for number in ids]
        rng = np.random.default_rng((self.seed, index, 2))
        for number, question in zip(ids, questions, strict=True):
            # Outside training a row must not depend on the rows that share its batch.
            own = rng if self.training else np.random.default_rng(number)
            stored = self.items[number][0]
            casts.append(Cast(stored.entry["names"], question.question, own))
            groups.append(self._read(stored, own))
        batch = group_batch(groups, casts, [question.question for question in questions], self.view)
        self._vary(batch.inputs[SLOT], rng)
        batch.values |= {
            ANSWER: [cast.to_roster(q.answer) for cast, q in zip(casts, questions, strict=True)],
            "id": ids,
            "kind": [question.kind for question in questions],
            "size": [len(group.names) for group in groups],
        }
        batch.repeated = not self.training and index >= len(self)
        return batch

    def _read(self, stored: StoredGroup, rng: np.random.Generator) -> Group:
        group = stored.read()
        return _filmed(group, rng) if group.dimensions > self.view.dimensions else group

    def _ids(self, index: int) -> list[int]:
        if not self.training:
            first = index % len(self) * self.size
            return list(range(first, min(first + self.size, len(self.items))))
        rng = np.random.default_rng((self.seed, index // _POOL, 1))
        pool = np.sort(rng.integers(len(self.items), size=_POOL * self.size)).reshape(_POOL, -1)
        return pool[rng.permutation(_POOL)[index % _POOL]].tolist()

    def _vary(self, inputs: dict[str, torch.Tensor], rng: np.random.Generator) -> None:
        """Turn the world and lose a few keypoints in training, and take the motion out if it is withheld."""
        points = inputs["keypoints"].numpy()
        if self.training:
            if self.view.dimensions == 3:
                points = turned(points.reshape(-1, 3), rng.uniform(0, 2 * np.pi)).reshape(points.shape)
            flat = points.reshape(-1, points.shape[-1])
            flat[rng.integers(len(flat), size=len(flat) // 100)] = np.nan
        inputs["keypoints"] = torch.from_numpy(points if self.motion else points * 0)
        if not self.motion:
            inputs.pop("video", None)


def _filmed(group: Group, rng: np.random.Generator) -> Group:
    """The group in the pixels of a camera that stands outside it and looks at its middle."""
    points = turned(group.normalised(), rng.uniform(0, 2 * np.pi))
    back, height = np.nanmax(np.abs(points[..., :2])) + rng.uniform(3, 8), rng.uniform(1.5, 6)
    tilt = math.atan2(height - 1, back)
    ahead, left, up = points[..., 0] + back, points[..., 1], points[..., 2] - height
    depth = ahead * math.cos(tilt) - up * math.sin(tilt)
    down = -ahead * math.sin(tilt) - up * math.cos(tilt)
    return replace(group, keypoints=1000 * np.stack([-left, down], -1) / depth[..., None])
