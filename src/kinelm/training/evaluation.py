"""Scores a model's outputs during validation and test, and writes tables, JSON and a picture."""

import hashlib
import json
from dataclasses import asdict, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from kinelm import metrics
from kinelm.component import Component, global_seed
from kinelm.files import staged
from kinelm.metrics.evaluator import load_evaluator
from kinelm.metrics.scorer import Scorer
from kinelm.records.windows import Batch, Outputs


class Evaluation(Callback):
    """Writes `val.json` or `test.json`, and pictures of predictions against truth, in the run's folder.

    Args:
        enabled: False scores the loss alone, with no decoding.
        during_fit: False does the same, but only within `fit`, where decoding slows training.
        modes: Futures per window.
        evaluator: A trained MotionTextEvaluator, for FID, Diversity, R-precision and matching distances.
            Use another than the model's critic, or the one that GRPO was rewarded by.
        sentence_model: A sentence-transformers model for SBERT, such as sentence-transformers/all-MiniLM-L6-v2.
        protocols: Any of "world" and "segment-aligned".
    """

    def __init__(
        self,
        enabled: bool = True,
        during_fit: bool = True,
        modes: int = 3,
        evaluator: str | None = None,
        sentence_model: str | None = None,
        protocols: tuple[str, ...] = ("world", "segment-aligned"),
    ) -> None:
        self.enabled, self.modes, self.protocols = enabled, modes, protocols
        self.during_fit = during_fit
        self.evaluator = load_evaluator(evaluator, "evaluation.evaluator") if evaluator else None
        self.sentence_model, self.report = sentence_model, None
        self.scorer_class: type[Scorer] | None = None
        #: The run's configuration, for the JSON.
        self.configuration: dict[str, Any] = {}
        self.values: dict[str, float] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not self.enabled or stage == "predict" or (stage == "fit" and not self.during_fit):
            return
        if own := getattr(getattr(trainer, "datamodule", None), "scorer", None):
            self.scorer_class = resolve_name(own)
        elif self.report is None and hasattr(_product(pl_module), "outputs"):
            self.report = metrics.Report(self.evaluator, self.sentence_model, self.protocols)  # type: ignore[assignment]

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.scorer = self.scorer_class() if self.scorer_class else None
        if self.report is not None:
            self.report.to(pl_module.device).reset()

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not (self.report or self.scorer) or trainer.sanity_checking or batch.repeated:
            return
        if self.report is None:
            with trainer.precision_plugin.forward_context():
                return self.scorer.update(_product(pl_module), batch)  # type: ignore[union-attr]
        with trainer.precision_plugin.forward_context():
            found = _product(pl_module).outputs(batch, self.modes, global_seed())
        self.report.update(found, batch.truth)
        if batch_idx == 0 and trainer.is_global_zero and found.past_joints is not None:
            name = f"step-{trainer.global_step}" if trainer.state.fn == "fit" else _split(trainer)
            metrics.plot_windows(
                found, batch.truth, Path(trainer.default_root_dir, "pictures", f"{name}.png")
            )

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (scorer := self.report or self.scorer) and not trainer.sanity_checking:
            self.values = scorer.compute()
            pl_module.log_dict(
                {f"{_split(trainer)}/{key}": float(value) for key, value in self.values.items()}
            )

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        split, logged = _split(trainer), trainer.callback_metrics
        if not trainer.is_global_zero:
            return
        own = {
            key.removeprefix(f"{split}/"): float(value)
            for key, value in logged.items()
            if key.startswith(f"{split}/")
        }
        own = {key: value for key, value in own.items() if key not in self.values}
        data = getattr(trainer, "datamodule", None)
        result = {
            "metrics": own | self.values,
            "protocols": self.protocols,
            "seed": global_seed(),
            "checkpoint": trainer.ckpt_path and str(trainer.ckpt_path),
            "model": fingerprint(_product(pl_module)) if self.enabled else None,
            "trained_on": getattr(_product(pl_module), "trained_on", []),
            "data": data.summary(split) if data is not None and hasattr(data, "summary") else None,
            "evaluator": self.evaluator and fingerprint(self.evaluator),
            "configuration": self.configuration,
        }
        with staged(Path(trainer.default_root_dir, f"{split}.json")) as scratch:
            scratch.write_text(json.dumps(result, indent=1), encoding="utf-8")
        if trainer.state.fn != "fit":
            plain = own if self.report else own | self.values
            lines = [f"{split}/{key}: {value:.4g}" for key, value in plain.items()]
            text = "\n".join([*lines, metrics.format_tables(self.values) if self.report else ""])
            with staged(Path(trainer.default_root_dir, f"{split}.txt")) as scratch:
                scratch.write_text(text, encoding="utf-8")
            print(f"\n{text}")

    on_test_start = on_validation_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        """Write `predictions/<window id>.npz`: each output of the window, in the window's frame."""
        assert batch.truth is not None
        named = (
            vars(outputs)
            if isinstance(outputs, Outputs)
            else outputs
            if isinstance(outputs, dict)
            else {"output": outputs}
        )
        for row, number in enumerate([] if batch.repeated else batch.truth.ids.tolist()):
            arrays = {
                key: _array(value[row])
                for key, value in named.items()
                if value is not None and value[row] is not None
            }
            with staged(Path(trainer.default_root_dir, "predictions", f"{number:06d}.npz")) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)


def fingerprint(module: torch.nn.Module) -> str:
    """A short hash of a module's weights."""
    digest = hashlib.sha256()
    for value in module.state_dict().values():
        digest.update(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]


def _product(module: LightningModule) -> Any:
    return module.product() if isinstance(module, Component) else module


def _split(trainer: Trainer) -> str:
    return "test" if trainer.state.fn == "test" else "val"


def _array(value: Any) -> np.ndarray:
    if isinstance(value, torch.Tensor):
        return (value.float() if value.is_floating_point() else value).cpu().numpy()
    return np.array(
        json.dumps(asdict(value)) if is_dataclass(value) and not isinstance(value, type) else value
    )
