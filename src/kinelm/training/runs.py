"""What a run keeps in its folder so that it can be killed at any moment: a checkpoint and its logs."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only

from kinelm.errors import KineLMError
from kinelm.files import append, naming, staged
from kinelm.training.configs import LAST


class _Streamed(TorchCheckpointIO):
    """Lightning's own writer first builds two copies of the checkpoint in memory."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # One name for the partial file, so that kills do not leave a pile of them.
        partial = Path(path).with_name(f".{LAST}.partial")
        try:
            with naming(path):
                partial.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as file:
                    torch.save(checkpoint, file)
                    # A node may fail soon after. The old checkpoint goes only once the new is on the disk.
                    file.flush()
                    os.fsync(file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class LastCheckpoint(Checkpoint):
    """Keeps `last.ckpt` in the run's folder. The old one stays until the new one is whole.

    Args:
        every: Optimiser steps between checkpoints. One is also written at the end.
    """

    def __init__(self, every: int = 200) -> None:
        self.every, self._saved_at = every, 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saved_at = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any
    ) -> None:
        due = trainer.global_step - self._saved_at >= self.every and not trainer.fit_loop._should_accumulate()
        if due and getattr(pl_module, "can_resume_here", True):
            self._save(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, pl_module)

    def _save(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if getattr(trainer, "fast_dev_run", False):
            return
        if not all(parameter.isfinite().all() for parameter in pl_module.parameters()):
            raise KineLMError(
                f"Weights are no longer finite at step {trainer.global_step}. Lower learning_rate."
            )
        usual, trainer.strategy.checkpoint_io = trainer.strategy.checkpoint_io, _Streamed()
        try:
            trainer.save_checkpoint(
                Path(trainer.default_root_dir, LAST), weights_only=False
            )  # with the optimiser
        finally:
            trainer.strategy.checkpoint_io = usual
        self._saved_at = trainer.global_step


class TableLogger(Logger):
    """Writes `metrics.csv` in a folder. Unlike Lightning's CSVLogger, a resumed run keeps the earlier rows."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.path, self._columns = Path(folder, "metrics.csv"), None

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Nothing to do: the run's `config.yaml` holds them."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        row = pd.DataFrame([{"step": step, **metrics}])
        if self._columns is not None and row.columns.isin(self._columns).all():
            append(self.path, row.reindex(columns=self._columns).to_csv(header=False, index=False))
            return
        if self.path.exists():
            earlier = pd.read_csv(self.path)
            # Steps after the checkpoint are run again, and replace their rows.
            row = pd.concat([earlier if self._columns is not None else earlier[earlier["step"] < step], row])
        with staged(self.path) as scratch:
            row.to_csv(scratch, index=False)
        self._columns = row.columns
