"""Batches of windows from a corpus, the same whatever the number of workers and after any restart."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from kinelm.component import global_seed
from kinelm.data.augmentation import PLAIN, Augmentation
from kinelm.data.corpus import RATE, Corpus, StoredClip, summarise
from kinelm.data.joining import VARIANTS, Joiner
from kinelm.data.numbering import NumberedData
from kinelm.data.scenes import SceneView
from kinelm.data.windows import collate, cut
from kinelm.errors import KineLMError
from kinelm.geometry.timing import FPS, SPAN
from kinelm.records.windows import Batch


class WindowData(NumberedData):
    """Random windows for training, and evenly spaced ones for validation, test and prediction.

    The model says which inputs it reads, and how it views a scene. Without a trainer, set the
    attributes `scene_view` and `streams` yourself.

    Args:
        corpus: A folder made by `kinelm prepare`.
        batch_size: Windows per batch and process.
        eval_batch_size: The same outside training. None is `batch_size`.
        augmentation: How training windows are varied.
        length_power: A clip's share of training is its length to this power. Below 1, short clips count
            for more, so that a few long takes do not crowd out the variety of the rest.
        earliest: Seconds of past that a training window has at least, if its clip is that long.
        stride: Seconds between windows outside training.
        without: Inputs to withhold from the model, such as "scene" or "video". Metrics still see the scene.
        predict_split: The split that `predict` reads.
        workers: Loader processes. They do not change the batches.
        seed: Chooses the training windows. None follows `seed_everything`.
        subject_balance: From 0, where a performer counts by the amount of their motion, to 1, where all count
            alike. A refiner then learns the builds of the many, not of the few who were recorded longest.
    """

    def __init__(
        self,
        corpus: str,
        batch_size: int = 16,
        eval_batch_size: int | None = None,
        augmentation: Augmentation | None = None,
        length_power: float = 1.0,
        earliest: float = 0.5,
        stride: float = 2.0,
        without: list[str] | None = None,
        predict_split: str = "val",
        workers: int = 0,
        seed: int | None = None,
        subject_balance: float = 0.0,
    ) -> None:
        super().__init__()
        if min(batch_size, eval_batch_size or 1) < 1 or stride < 1 / RATE:
            raise KineLMError("data.batch_size must be at least 1, and data.stride at least one frame.")
        if not 0 <= subject_balance <= 1:
            raise KineLMError(f"data.subject_balance must be from 0 to 1, not {subject_balance}.")
        self.corpus, self.subject_balance = Corpus(corpus), subject_balance
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size or batch_size
        self.augmentation, self.stride = augmentation or Augmentation(), stride
        self.length_power, self.earliest = length_power, earliest
        self.without, self.predict_split, self.workers = without or [], predict_split, workers
        self.seed = global_seed() if seed is None else seed
        self.scene_view: SceneView | None = None
        self.streams: list[str] = []

    def setup(self, stage: str) -> None:
        if self.trainer is not None and hasattr(self.trainer.lightning_module, "product"):
            model = self.trainer.lightning_module.product()  # type: ignore[operator]
            slots = [name for name in getattr(model, "encoders", ()) if name != "tracking"]
            for name in self.without if hasattr(model, "encoders") else ():
                if name not in slots:
                    raise KineLMError(f"data.without names {name!r}. This model can go without: {slots}.")
                # DDP waits for a gradient of every weight that asks for one.
                model.encoders[name].requires_grad_(False)
            self.scene_view = model.scene_view if "scene" in slots else None
            self.streams = [name for name in slots if name not in ("scene", *self.without)]

    def summary(self, split: str = "train") -> dict[str, Any]:
        return summarise(self.corpus.clips(split))

    def batches(self, split: str, training: bool = False) -> "Batches":
        """The batches of a split, by number: endless random ones, or each evenly spaced window once."""
        clips = self.corpus.clips(split)
        if not clips:
            raise KineLMError(
                f"{self.corpus.folder} has no {split} clips. Give some that split in index.csv."
            )
        return (RandomBatches if training else SpacedBatches)(self, clips)

    def has(self, split: str) -> bool:
        return bool(self.corpus.clips(split))

    def predict_dataloader(self) -> DataLoader:
        return self._loader(self.batches(self.predict_split))


class Batches(Dataset):
    """Maps a number to a whole batch, which is built in one go because that is far faster."""

    def __init__(self, data: WindowData, clips: list[StoredClip]) -> None:
        self.clips, self.view, self.without = clips, data.scene_view, data.without
        self.stream_widths = {}
        for name in data.streams:
            clip = next((clip for clip in clips if name in clip.streams), None)
            if clip is None:
                raise KineLMError(
                    f"The model has an encoder for {name!r}, but {data.corpus.folder} has no such input. "
                    f"Add it to the corpus, or set data.without=[{name}]."
                )
            self.stream_widths[name] = clip.stream(name).values.shape[1]

    def __len__(self) -> int:
        raise NotImplementedError

    def _batch(self, picks: list[tuple[StoredClip, float, int]], vary: Augmentation, seed: int) -> Batch:
        scenes, streams = self.view is not None, list(self.stream_widths)
        windows = [
            cut(clip, now, number, vary, scenes, streams, (seed, number)) for clip, now, number in picks
        ]
        batch = collate(windows, self.view, self.stream_widths)
        batch.inputs = {name: given for name, given in batch.inputs.items() if name not in self.without}
        return batch


class RandomBatches(Batches):
    """Training batches. Any number is valid; the length is that of an epoch, one window per five seconds."""

    def __init__(self, data: WindowData, clips: list[StoredClip]) -> None:
        super().__init__(data, clips)
        self.size, self.vary, self.seed = data.batch_size, data.augmentation, data.seed
        lengths = np.array([clip.frame_count**data.length_power for clip in clips])
        subjects = np.unique([(clip.source, clip.subject) for clip in clips], axis=0, return_inverse=True)[1]
        crowding = np.bincount(subjects.ravel(), lengths)[subjects.ravel()] ** data.subject_balance
        self.shares = np.cumsum(lengths * [clip.weight for clip in clips] / crowding)
        self.earliest, self.joiner = data.earliest, Joiner(clips)

    def __len__(self) -> int:
        return math.ceil(sum(clip.frame_count for clip in self.clips) / RATE / (SPAN / FPS) / self.size)

    def __getitem__(self, index: int) -> Batch:
        picks = []
        for number in range(index * self.size, (index + 1) * self.size):
            which, when, joined, variant = np.random.default_rng((self.seed, number, 1)).random(4)
            clip = self.clips[
                chosen := int(np.searchsorted(self.shares, which * self.shares[-1], side="right"))
            ]
            if joined < self.vary.join:
                clip = self.joiner.chain(chosen, int(variant * VARIANTS))
            span = max(clip.duration + 1 - self.earliest, 0)
            # The overshoot makes a clip's very end, where a short clip is all past, a common choice.
            picks.append((clip, min(self.earliest + when * span, clip.duration), number))
        return self._batch(picks, self.vary, self.seed)


class SpacedBatches(Batches):
    """Windows every `stride` seconds, from the first whole past. A shorter clip gives one, at its end."""

    def __init__(self, data: WindowData, clips: list[StoredClip]) -> None:
        super().__init__(data, clips)
        self.size = data.eval_batch_size
        self.windows = [
            (index, float(now))
            for index, clip in enumerate(clips)
            for now in np.arange(min(SPAN / FPS, clip.duration), clip.duration + 1e-6, data.stride)
        ]

    def __len__(self) -> int:
        return math.ceil(len(self.windows) / self.size)

    def __getitem__(self, index: int) -> Batch:
        first = index % len(self) * self.size
        picks = [
            (self.clips[clip], now, n)
            for n, (clip, now) in enumerate(self.windows[first : first + self.size], first)
        ]
        batch = self._batch(picks, PLAIN, 0)
        batch.repeated = index >= len(self)
        return batch

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(len(self)))
