"""Trainers that wrap a model, the callbacks of a run, and recipes that chain the stages."""

from typing import TYPE_CHECKING

from kinelm.registry import lookup

if TYPE_CHECKING:
    from kinelm.training.grpo import GRPO
    from kinelm.training.refining import RefinerTrainer

__all__ = ["GRPO", "RefinerTrainer"]
__getattr__ = lookup("trainers")
