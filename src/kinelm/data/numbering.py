"""Loaders whose batches follow from their numbers: the same with any workers, and after any restart."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler

from kinelm.component import batches_done


class NumberedData(LightningDataModule):
    """A subclass maps numbers to whole batches, and this deals them to the processes."""

    workers: int

    def batches(self, split: str, training: bool = False) -> Any:
        """A dataset of whole batches. In training any number is valid; otherwise one past the end repeats."""
        raise NotImplementedError

    def has(self, split: str) -> bool:
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader:
        batches, trainer = self.batches("train", training=True), self.trainer
        if trainer is None:
            return self._loader(batches)
        length = trainer.max_steps * trainer.accumulate_grad_batches if trainer.max_steps > 0 else None
        return self._loader(batches, length, lambda: batches_done(trainer))

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        fitting = self.trainer is not None and self.trainer.state.fn == "fit"
        return [] if fitting and not self.has("val") else self._loader(self.batches("val"))

    def test_dataloader(self) -> DataLoader:
        return self._loader(self.batches("test"))

    def _loader(self, batches: Any, length: int | None = None, start: Callable[[], int] = int) -> DataLoader:
        ranks, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        numbers = _Numbers(batches, ranks, rank, length or math.ceil(len(batches) / ranks), start)
        return DataLoader(batches, batch_size=None, sampler=numbers, num_workers=self.workers)


class _Numbers(DistributedSampler):
    """Deals batch numbers to the processes in turn. Lightning leaves a DistributedSampler in place."""

    def __init__(self, batches: Any, ranks: int, rank: int, length: int, start: Callable[[], int]) -> None:
        super().__init__(batches, ranks, rank, shuffle=False)
        self.num_samples, self.start = length, start

    def __iter__(self) -> Iterator[int]:
        start = self.start()
        return (step * self.num_replicas + self.rank for step in range(start, start + self.num_samples))
