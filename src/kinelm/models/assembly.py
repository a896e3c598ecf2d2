"""Takes trained parts over from earlier stages, and says which setting is wrong when they do not fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from kinelm import saving
from kinelm.component import Component
from kinelm.encoders import Encoder
from kinelm.errors import KineLMError
from kinelm.language.causal_lm import CausalLM
from kinelm.language.template import CODEBOOK
from kinelm.metrics.evaluator import MotionTextEvaluator
from kinelm.models.ensemble import RefinerEnsemble
from kinelm.models.pathfinder import Pathfinder
from kinelm.models.refiner import Refiner
from kinelm.tokenizers import MotionTokenizer


@dataclass
class Inheritance:
    """Parts and settings of saved models, by the composite's argument names. Later sources win."""

    arguments: dict[str, Any] = field(default_factory=dict)
    encoders: dict[str, Encoder] = field(default_factory=dict)
    decoders: dict[str, Component] = field(default_factory=dict)
    trained_on: list[dict[str, Any]] = field(default_factory=list)
    #: The code vectors that the inherited language model's motion tokens stand for.
    codes: Tensor | None = None

    @classmethod
    def of(cls, sources: list[str], fresh: list[str]) -> "Inheritance":
        found = cls()
        for source in sources:
            try:
                model = saving.load(source).train()
            except KineLMError as error:
                raise KineLMError(f"init_from: {error}") from error
            found.trained_on += [data for data in model.trained_on if data not in found.trained_on]
            if isinstance(model, MotionTokenizer):
                found.arguments["tokenizer"] = model
            elif isinstance(model, Refiner | RefinerEnsemble):
                found.arguments["live_refiner" if model.causal else "refiner"] = model
            elif isinstance(model, MotionTextEvaluator):
                found.arguments["critic"] = model
            elif isinstance(model, Pathfinder):
                found.arguments["pathfinder"] = model
            elif isinstance(model, CausalLM):
                found.arguments["language_model"], found.codes = model, None
            elif hasattr(model, "tasks"):
                given = {name: value for name, value in model.arguments().items() if value is not None}
                found.encoders |= given.pop("encoders")
                found.decoders |= given.pop("decoders", {})
                found.arguments |= given
                speaks_motion = CODEBOOK.format(0) in model.language_model.blocks
                found.codes = model.tokenizer.code_vectors if speaks_motion else None
            else:
                raise KineLMError(
                    f"init_from: {source} is a {type(model).__name__}, which is no part of this model."
                )
        for name in fresh:
            if found._holder(name).pop(name.rpartition(".")[2], None) is None:
                raise KineLMError(f"fresh: init_from has no part {name!r}.")
        if "language_model" in fresh:
            found.codes = None
        return found

    def _holder(self, name: str) -> dict[str, Any]:
        holders: dict[str, Any] = {"": self.arguments, "encoders": self.encoders, "decoders": self.decoders}
        return holders.get(name.rpartition(".")[0], {})

    def part(self, name: str, given: Any) -> Any:
        """The part to use: the given one with any inherited weights, or else the inherited one."""
        inherited: Any = self._holder(name).get(name.rpartition(".")[2])
        if not isinstance(given, Component) or inherited is None:
            return inherited if given is None else given
        if isinstance(given, CausalLM):
            if given.text_tokenizer.get_vocab() != inherited.text_tokenizer.get_vocab():
                raise KineLMError(
                    f"{name} has another text tokenizer than init_from's. Leave {name} out to use that."
                )
            for block, size in inherited.blocks.items():
                given.reserve(block, size)
        weights = inherited.state_dict()
        if isinstance(given, CausalLM):
            weights = _with_adapters(given, weights)
        check_fit(name, given.state_dict(), weights, "init_from")
        given.load_state_dict(weights)
        return given


def check_fit(setting: str, ours: Mapping[str, Tensor], saved: Mapping[str, Tensor], origin: str) -> None:
    """Refuse saved weights whose names or shapes differ from those of the configured part."""
    for key in sorted(ours.keys() | saved.keys()):
        shapes = [tuple(side[key].shape) if key in side else "absent" for side in (ours, saved)]
        if shapes[0] != shapes[1]:
            raise KineLMError(
                f"The settings of {setting} do not match {origin}: {key} is {shapes[0]} here and {shapes[1]} there."
            )


def check_tokenizer(tokenizer: MotionTokenizer | None, codes: Tensor | None, origin: str) -> None:
    """Refuse a trained tokenizer other than the one whose codes a language model has learned."""
    if tokenizer is None or codes is None or not (codes.any() and tokenizer.code_vectors.any()):
        return
    if not torch.equal(tokenizer.code_vectors.cpu(), codes.cpu()):
        raise KineLMError(
            f"`tokenizer` is not the one that the language model in {origin} was trained with, so its motion "
            "tokens would mean something else. Take both from the same run in init_from."
        )


def _with_adapters(model: CausalLM, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Weights of a plain backbone under the names that they have once LoRA wraps its layers."""
    ours = model.state_dict()
    renamed = {key: weights[plain] for key in ours if (plain := key.replace(".base_layer.", ".")) in weights}
    fresh = {key: value for key, value in ours.items() if ".lora_" in key}
    return weights if not fresh or fresh.keys() <= weights.keys() else fresh | renamed
