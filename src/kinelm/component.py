"""The base of every part: a LightningModule that can describe itself as plain data."""

import inspect
import math
import os
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import LightningModule

from kinelm import registry
from kinelm.errors import KineLMError
from kinelm.optimizer import MuonAdamW

#: Version of saved models and of the `kinelm` entry in checkpoints.
FORMAT = 1
#: A linear layer with fewer outputs is taken to give a result, not hidden features.
_NARROWEST = 16


def global_seed() -> int:
    """The seed given to Lightning's `seed_everything`."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def batches_done(trainer: Any) -> int:
    """Training batches so far in each process. Lightning restores the count from a checkpoint."""
    return int(trainer.fit_loop.epoch_loop.batch_progress.total.processed)


class Component(LightningModule):
    """A registered part. It works as a plain module, and is rebuilt from its name and arguments.

    Constructor arguments are recorded without any call in the subclass. They must be plain data or
    other components; override `arguments` where they are not.
    """

    learning_rate: float = 1e-4
    weight_decay: float = 0.0
    warmup_steps: int = 0
    #: Whether linear layers take orthogonalised steps.
    muon: bool = False
    _repeated_batch = False
    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self.__dict__["_given"] = (args, kwargs)
        return self

    def __init__(self) -> None:
        super().__init__()
        #: What the part was trained on: one summary per corpus.
        self.trained_on: list[dict[str, Any]] = []

    def arguments(self) -> dict[str, Any]:
        """Constructor arguments, defaults included, that rebuild this part with no file or download."""
        args, kwargs = self._given
        signature = inspect.signature(type(self).__init__)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            kind = signature.parameters[name].kind
            if kind is not inspect.Parameter.VAR_POSITIONAL:
                named |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        return named

    def spec(self) -> dict[str, Any]:
        """Role, registered name and arguments, as plain data."""
        role, name = registry.name_of(type(self))
        arguments = {key: _plain(value, f"{name}.{key}") for key, value in self.arguments().items()}
        return {"role": role, "name": name, "arguments": arguments, "trained_on": self.trained_on}

    def product(self) -> "Component":
        """What a checkpoint of this module loads as: itself or, for a trainer, the model it trains."""
        return self

    def on_fit_start(self) -> None:
        summary = getattr(getattr(self.trainer, "datamodule", None), "summary", None)
        if summary and (data := summary()) not in self.product().trained_on:
            self.product().trained_on.append(data)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Randomness follows from the batch's number and the rank, so a checkpoint needs no generator state.
        entropy = np.random.SeedSequence((global_seed(), batches_done(self.trainer), self.global_rank))
        torch.manual_seed(int(entropy.generate_state(1)[0]))

    def on_validation_batch_start(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._repeated_batch = getattr(batch, "repeated", False)

    def on_test_batch_start(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.on_validation_batch_start(batch, batch_idx)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        product = self.product()
        prefix = next(name for name, module in self.named_modules() if module is product)
        checkpoint["kinelm"] = {"format": FORMAT, "model": product.spec(), "prefix": prefix}

    def hidden_matrices(self) -> list[torch.Tensor]:
        """The weights for Muon. It does not suit embeddings, or layers that give the output."""
        layers = (module for module in self.modules() if isinstance(module, torch.nn.Linear))
        return [
            layer.weight for layer in layers if layer.weight.ndim == 2 and layer.out_features >= _NARROWEST
        ]

    def configure_optimizers(self) -> Any:
        """AdamW or Muon with linear warm-up, then cosine decay to a hundredth over the run."""
        matrices = [p for p in self.hidden_matrices() if p.requires_grad] if self.muon else []
        taken = set(map(id, matrices))
        trainable = [p for p in self.parameters() if p.requires_grad and id(p) not in taken]
        groups = [
            {"params": [p for p in trainable if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in trainable if p.ndim <= 1], "weight_decay": 0.0},
        ]
        # Under mixed precision, Lightning refuses to clip the gradients of a fused optimiser.
        fused = "mixed" not in self.trainer.precision or not self.trainer.gradient_clip_val
        options: dict[str, Any] = {"lr": self.learning_rate, "betas": (0.9, 0.99)}
        optimizer = (
            MuonAdamW(
                [*groups, {"params": matrices, "weight_decay": self.weight_decay, "muon": True}], **options
            )
            if matrices
            else torch.optim.AdamW(groups, fused=fused or None, **options)
        )
        total = self.trainer.estimated_stepping_batches

        def factor(step: int) -> float:
            cosine = (1 + math.cos(math.pi * min(step / total, 1))) / 2 if total > 0 else 1.0
            return min(1, (step + 1) / (self.warmup_steps + 1)) * (0.01 + 0.99 * cosine)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def report(self, stage: str, values: dict[str, Any], batch_size: int) -> None:
        """Log `<stage>/<name>` for each value. Only the outermost module has a trainer to log to."""
        if self._trainer is None:
            return
        # Lightning averages batch sizes over processes as integers, which is exact only for such multiples.
        weight = 0 if stage != "train" and self._repeated_batch else batch_size * self.trainer.world_size
        for name, value in values.items():
            self.log(
                f"{stage}/{name}",
                value,
                batch_size=weight,
                prog_bar=name == "loss",
                sync_dist=stage != "train",
            )


class LossComponent(Component):
    """A part that training, validation and test all score in the same way."""

    def step(self, batch: Any, stage: str) -> torch.Tensor:
        """Report a batch's figures under `stage`, and return its loss."""
        raise NotImplementedError

    def training_step(self, batch: Any) -> torch.Tensor:
        return self.step(batch, "train")

    def validation_step(self, batch: Any) -> torch.Tensor:
        return self.step(batch, "val")

    def test_step(self, batch: Any) -> torch.Tensor:
        return self.step(batch, "test")


def build(spec: dict[str, Any]) -> Any:
    """An untrained part from its `spec`. Only registered names are imported."""
    part = registry.resolve(spec["role"], spec["name"])(**_revived(spec["arguments"]))
    part.trained_on = list(spec["trained_on"])
    return part


def _plain(value: Any, where: str) -> Any:
    if isinstance(value, Component):
        return value.spec()
    if isinstance(value, dict):
        return {key: _plain(item, where) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, where) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise KineLMError(f"{where} is a {type(value).__name__}. Only plain data and parts can be saved.")


def _revived(value: Any) -> Any:
    if isinstance(value, dict):
        if {"role", "name", "arguments"} <= value.keys():
            return build(value)
        return {key: _revived(item) for key, item in value.items()}
    return [_revived(item) for item in value] if isinstance(value, list) else value
