"""Batches of windows from a corpus of paths."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from kinelm.component import global_seed
from kinelm.data.numbering import NumberedData
from kinelm.data.paths import rationales
from kinelm.data.paths.corpus import PathCorpus
from kinelm.data.paths.text import write_points
from kinelm.data.paths.windows import Variation, Windows
from kinelm.errors import KineLMError
from kinelm.records.paths import NEIGHBOUR_STEPS
from kinelm.records.windows import Batch

#: Values that take a while to write, and are left out for a model that has no use for them.
_TEXTS = {"rationale", "waypoints_text", "history_text", "goal_text"}


class PathData(NumberedData):
    """Random windows for training, and every window in order for validation and test.

    Batches hold the inputs `history`, `goal`, `neighbours` and `video`; for prompts, the texts `steps`,
    `history_text` and `goal_text`; and the answers `waypoints`, `destination` (the point `steps` ahead),
    `waypoints_text` and `rationale`.

    Args:
        corpus: A folder made by a recipe whose data is of the kind "waypoints".
        observed: Points of history.
        steps: Points to forecast, and so the most that the trained model can be asked for.
        fewest_steps: Training asks for any number from this to `steps`. None always asks for `steps`.
        goal_steps: How far ahead the goal is. None is `steps`.
        batch_size: Windows per batch and process.
        eval_batch_size: The same outside training. None is `batch_size`.
        variation: How training windows are varied.
        balance: From 0, which draws all windows equally often, to 1, which draws all scenes equally often.
        stride: Outside training, take every so many windows.
        without: Inputs to withhold: "neighbours" or "video". One that training lacked is always withheld.
        workers: Loader processes. They do not change the batches.
        seed: Chooses the training windows. None follows `seed_everything`.
    """

    scorer = "kinelm.inference.path_scoring:PathScorer"

    def __init__(
        self,
        corpus: str,
        observed: int = 8,
        steps: int = 12,
        fewest_steps: int | None = None,
        goal_steps: int | None = None,
        batch_size: int = 64,
        eval_batch_size: int | None = None,
        variation: Variation | None = None,
        balance: float = 0.5,
        stride: int = 1,
        without: list[str] | None = None,
        workers: int = 0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.observed, self.steps = observed, steps
        self.fewest_steps, self.goal_steps = fewest_steps or steps, goal_steps or steps
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size or batch_size
        if observed < NEIGHBOUR_STEPS or not 1 <= self.fewest_steps <= steps <= self.goal_steps:
            raise KineLMError(
                f"data needs observed >= {NEIGHBOUR_STEPS}, and 1 <= fewest_steps <= steps <= goal_steps."
            )
        self.without = set(without or [])
        if min(batch_size, self.eval_batch_size, stride) < 1 or self.without - {"neighbours", "video"}:
            raise KineLMError(
                "data.batch_size and stride must be at least 1, and without name neighbours or video."
            )
        self.corpus, self.variation = PathCorpus(corpus), variation or Variation()
        self.balance, self.stride, self.workers = balance, stride, workers
        self.seed = global_seed() if seed is None else seed
        self.texts = set(_TEXTS)

    def setup(self, stage: str) -> None:
        if self.trainer is None:
            return
        model = self.trainer.lightning_module.product()  # type: ignore[operator]
        used = {name for task in model.tasks for name in (*task.names, *(s.name for s in task.slots))}
        self.texts &= used
        if stage == "fit":
            if "destination" in used and not used & {"goal", "goal_text"} and self.goal_steps != self.steps:
                raise KineLMError(
                    "A goal takes the place of this model's destination, so data.goal_steps must equal data.steps."
                )
            self.without |= self._lacking("train")
            for name in model.encoders.keys() & self.without:
                # DDP waits for a gradient of every weight that asks for one.
                model.encoders[name].requires_grad_(False)
        else:
            self._follow(pace_of(model))
        shown = "video" in model.encoders.keys() - self.without
        if shown and self.corpus.image_model not in (None, model.image_model):
            raise KineLMError(
                f"{self.corpus.folder} holds features of {self.corpus.image_model}. Set the video encoder's "
                "image_model and feature_dim to match."
            )

    def summary(self, split: str = "train") -> dict[str, Any]:
        """What a split holds. A saved model keeps this, and reads its `pace` to cut a user's file alike."""
        batches, about = self.batches(split), self.corpus.splits[split]
        points, rows = batches.tracks.points, batches.tracks.windows(self.observed, self.steps)
        longest = np.linalg.norm(points[rows + 1] - points[rows], axis=1).max()
        pace = {"interval": self.corpus.interval} | {
            "observed": self.observed,
            "steps": self.steps,
            "goal_steps": self.goal_steps,
            "longest_step": round(
                float(longest * (self.variation.scale[1] if self.variation.scaled else 1)), 2
            ),
            "without": sorted(self.without | self._lacking(split)),
        }
        counts = {
            "scenes": len(about["scenes"]),
            "windows": len(rows if split == "train" else batches.rows),
            "generated": self.corpus.generated,
        }
        return {"fingerprint": about["fingerprint"], "splits": [split], **counts, "pace": pace}

    def batches(self, split: str, training: bool = False) -> "PathBatches":
        """The batches of a split, by number: endless random ones, or each window once."""
        return PathBatches(self, split, training)

    def has(self, split: str) -> bool:
        return split in self.corpus.splits

    def _follow(self, pace: dict[str, Any]) -> None:
        """Show a trained model only windows like those that it learned from."""
        if pace["interval"] != self.corpus.interval:
            raise KineLMError(
                f"The model steps by {pace['interval']} s, and {self.corpus.folder} by {self.corpus.interval} s. "
                f"Prepare it with data.interval={pace['interval']}."
            )
        for name in ("observed", "goal_steps"):
            if pace[name] != getattr(self, name):
                raise KineLMError(
                    f"The model learned with data.{name}={pace[name]}, and is scored with {getattr(self, name)}. "
                    f"Give --data.{name}={pace[name]}, or in a recipe --set report.data.{name}={pace[name]}."
                )
        self.without |= set(pace["without"])

    def _lacking(self, split: str) -> set[str]:
        tracks = self.corpus.tracks(split)
        has = {"video": len(tracks.video), "neighbours": (tracks.nearest >= 0).any()}
        return {name for name, found in has.items() if not found}


def pace_of(model: Any) -> dict[str, Any]:
    """How the paths that a model last learned from were cut."""
    for data in reversed(model.trained_on):
        if "pace" in data:
            return data["pace"]
    raise KineLMError(
        f"The model ({model.source}) was not trained on paths. `kinelm recipe waypoints` makes one."
    )


class PathBatches(Dataset):
    """Maps a number to a whole batch. In training any number is valid."""

    def __init__(self, data: PathData, split: str, training: bool) -> None:
        self.data, self.tracks, self.training = data, data.corpus.tracks(split), training
        self.rows = self.tracks.windows(data.observed, data.steps)[:: 1 if training else data.stride]
        if not len(self.rows):
            raise KineLMError(
                f"{data.corpus.folder}: no {split} path has {data.observed + data.steps} points, "
                f"{data.corpus.interval} s apart. Add longer paths, or lower interval, observed or steps."
            )
        self.size = data.batch_size if training else data.eval_batch_size
        scene = self.tracks.scene[self.rows]
        self.shares = np.cumsum(np.bincount(scene)[scene] ** -float(data.balance))
        self.written = np.isin(self.rows, list(self.tracks.rationales))
        if "rationale" in data.texts and self.written.any():
            # A model's rationales are few and dear, so they make half of the examples.
            self.shares = np.cumsum(1 / np.where(self.written, self.written.sum(), (~self.written).sum()))

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Batch:
        data, rng = self.data, np.random.default_rng((self.data.seed, index))
        if self.training:
            numbers = np.searchsorted(self.shares, rng.random(self.size) * self.shares[-1])
        else:
            first = index % len(self) * self.size
            numbers = np.arange(first, min(first + self.size, len(self.rows)))
        rows = self.rows[numbers]
        backwards = (rng.random(len(rows)) < data.variation.reverse * self.training) & (
            self.tracks.frame[rows] < 0
        )
        now = rows + backwards * (data.steps + 1 - data.observed)
        windows = Windows.cut(self.tracks, now, data.observed, data.steps, data.goal_steps, backwards)
        exact = windows.vary(data.variation, rng) if self.training else windows.history
        moves: Any = (
            rationales.moves(exact, windows.future, data.corpus.interval) if "rationale" in data.texts else []
        )
        windows.centre()

        steps = rng.integers(data.fewest_steps if self.training else data.steps, data.steps + 1, len(rows))
        batch = windows.prompt(steps.tolist(), as_text=bool(data.texts & {"history_text", "goal_text"}))
        batch.inputs = {name: given for name, given in batch.inputs.items() if name not in data.without}
        futures = windows.future.tolist()
        waypoints = [future[:count] for future, count in zip(futures, steps, strict=True)]
        batch.values |= {
            "window": numbers.tolist(),
            "waypoints": waypoints,
            "destination": [f[-1:] for f in futures],
        }
        if "waypoints_text" in data.texts:
            batch.values["waypoints_text"] = [write_points(row) for row in waypoints]
        if "rationale" in data.texts:
            written = [
                self.tracks.rationales.get(row) for row in np.where(windows.has_video.any(1), rows, -1)
            ]
            batch.values["rationale"] = [
                text or rationales.by_rule(m) for text, m in zip(written, moves, strict=True)
            ]
        batch.repeated = not self.training and index >= len(self)
        return batch
