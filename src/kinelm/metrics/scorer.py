"""What scores a model during validation and test."""

from typing import Any, Protocol

from torch import distributed

from kinelm.records.windows import Batch


class Scorer(Protocol):
    """Scores a task other than tracking. A data module names its class in `scorer`, as "module:Class".

    `validate` and `test` make one for each pass, with no arguments.
    """

    def update(self, model: Any, batch: Batch) -> None:
        """Run the model on a batch, without showing it the answers, and keep what the figures need."""

    def compute(self) -> dict[str, float]:
        """Every figure so far. In a distributed run, all processes call this together."""


def gathering_device() -> str:
    """Where a scorer keeps its tables. A process may get no batch, and must still join the others there."""
    return "cuda" if distributed.is_initialized() and "nccl" in distributed.get_backend() else "cpu"
