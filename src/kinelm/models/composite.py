"""The composite: encoders, a motion tokenizer and a language model, joined by tasks."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor, nn

from kinelm.data.scenes import SceneView
from kinelm.encoders import Encoder
from kinelm.encoders.points import PointDecoder
from kinelm.errors import KineLMError
from kinelm.inference.decoded import Decoded
from kinelm.language.causal_lm import CausalLM
from kinelm.language.fields import Codes
from kinelm.language.loss import answer_loss
from kinelm.language.prompts import PADDING, Prompts, padded
from kinelm.language.template import Task
from kinelm.metrics.evaluator import MotionTextEvaluator
from kinelm.models import readout
from kinelm.models.assembly import Inheritance, check_tokenizer
from kinelm.models.ensemble import RefinerEnsemble
from kinelm.models.method import Method
from kinelm.models.pathfinder import Pathfinder
from kinelm.models.refiner import Refiner
from kinelm.records.windows import Batch
from kinelm.registry import register
from kinelm.tokenizers import MotionTokenizer

_TRAINED_APART = ("tokenizer", "refiner", "live_refiner", "pathfinder", "critic")


@register("models")
class MotionLM(Method):
    """A motion-language model. `fit` trains its language model and encoders on its tasks.

    An argument that is left out comes from `init_from`. A part that is given starts from the weights there.

    Args:
        language_model: The backbone.
        tokenizer: A trained motion tokenizer, which stays frozen.
        encoders: By slot name. Each is built with the language model's width as its first argument.
        decoders: For each points field, by its name. They are built in the same way.
        tasks: Definitions by name, as in `kinelm.language.template`. Prediction uses the first.
        refiner: Corrects the decoded past and fits the body. `RefinerTrainer` trains it.
        live_refiner: A causal refiner, which gives a stream its current body.
        pathfinder: Says where the wearer may go. The modes are then steered to cover those paths.
        critic: A motion-text evaluator, which helps to choose among `sentences`.
        scene_view: What the scene encoder is shown.
        init_from: Model folders, checkpoints or "bundled", to take parts from. Later ones win.
        fresh: Parts not to take from there, such as "encoders.scene" or "refiner".
        candidates: Futures to sample, from which the modes are picked. Zero takes the samples as they come.
        sentences: Texts to sample, from which one is picked. Zero takes the likeliest word by word.
        opening: Words that each of those starts with, such as "a person". It keeps them in one style, where
            the captions mix sentences and short labels.
        temperature: Of sampled fields in prediction. The default is 1.
        top_k: Above zero, prediction samples among this many likeliest tokens.
        brevity: Favours a full stop, in nats. Word by word, the likeliest text runs on into things that
            did not happen, because all the ways of going on together outweigh the one way of stopping.
        corruption: Against overfitting, the chance that training shows a random motion code for the true one.
        freeze: Dotted names of modules not to train, such as "encoders.scene".
        muon: Orthogonalise the steps of linear layers. From scratch, that learns in fewer steps than AdamW.
    """

    def __init__(
        self,
        language_model: CausalLM | None = None,
        tokenizer: MotionTokenizer | None = None,
        encoders: dict[str, Callable[[int], Encoder]] | None = None,
        tasks: dict[str, dict[str, Any]] | None = None,
        refiner: Refiner | RefinerEnsemble | None = None,
        live_refiner: Refiner | RefinerEnsemble | None = None,
        pathfinder: Pathfinder | None = None,
        critic: MotionTextEvaluator | None = None,
        scene_view: SceneView | None = None,
        init_from: list[str] | None = None,
        fresh: list[str] | None = None,
        candidates: int | None = None,
        sentences: int | None = None,
        opening: str | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        brevity: float | None = None,
        corruption: float = 0.0,
        freeze: list[str] | None = None,
        learning_rate: float = 1e-4,
        weight_decay: float = 0.0,
        warmup_steps: int = 0,
        decoders: dict[str, Callable[[int], PointDecoder]] | None = None,
        muon: bool = False,
    ) -> None:
        super().__init__()
        earlier = Inheritance.of(init_from or [], fresh or [])
        self.trained_on = earlier.trained_on
        self.language_model: CausalLM = earlier.part("language_model", language_model)
        self.tokenizer: MotionTokenizer = earlier.part("tokenizer", tokenizer)
        self.refiner: Refiner | RefinerEnsemble | None = earlier.part("refiner", refiner)
        self.live_refiner: Refiner | RefinerEnsemble | None = earlier.part("live_refiner", live_refiner)
        self.pathfinder: Pathfinder | None = earlier.part("pathfinder", pathfinder)
        self.critic: MotionTextEvaluator | None = earlier.part("critic", critic)
        self.definitions = earlier.part("tasks", tasks)
        if self.language_model is None or not self.definitions:
            raise KineLMError("MotionLM needs `language_model` and `tasks`, or an `init_from` that has them.")
        check_tokenizer(self.tokenizer, earlier.codes, "init_from")

        width, built = self.language_model.width, dict(earlier.encoders)
        for name, encoder in (encoders or {}).items():
            built[name] = earlier.part(
                f"encoders.{name}", encoder if isinstance(encoder, Encoder) else encoder(width)
            )
        readers = dict(earlier.decoders)
        for name, reader in (decoders or {}).items():
            readers[name] = earlier.part(
                f"decoders.{name}", reader if isinstance(reader, PointDecoder) else reader(width)
            )
        self.tasks = [
            Task(name, task, self.language_model, self.tokenizer, built, readers)
            for name, task in self.definitions.items()
        ]
        pointed = [field for task in self.tasks for field in task.point_fields]
        self.decoders = nn.ModuleDict({field.name: field.decoder for field in pointed})
        self._fillers = {s.name: s.filler for task in self.tasks for s in task.slots if not s.is_text}
        used = {
            *self._fillers.values(),
            *(n for n in built for field in pointed if field.encoder is built[n]),
        }
        for name, part in built.items():
            if name in (encoders or {}) and name not in used:
                raise KineLMError(
                    f"encoders.{name} is in no task's prompt. Add the slot {{{name}}}, or remove it."
                )
            if name in used and part.out_dim != width:
                raise KineLMError(
                    f"encoders.{name}.out_dim is {part.out_dim}, but the language model's width is {width}."
                )
        self.encoders = nn.ModuleDict({name: encoder for name, encoder in built.items() if name in used})

        view = earlier.part("scene_view", scene_view) or {}
        self.scene_view = view if isinstance(view, SceneView) else SceneView(**view)
        self.candidates: int = earlier.part("candidates", candidates) or 0
        self.sentences: int = earlier.part("sentences", sentences) or 0
        self.opening: str = earlier.part("opening", opening) or ""
        self.top_k: int = earlier.part("top_k", top_k) or 0
        self.brevity: float = earlier.part("brevity", brevity) or 0.0
        temperature = earlier.part("temperature", temperature)
        self.temperature = 1.0 if temperature is None else temperature
        if self.temperature <= 0:
            raise KineLMError("temperature must be above zero. For the likeliest tokens, set top_k to 1.")
        self.corruption, self.learning_rate = corruption, learning_rate
        self.weight_decay, self.warmup_steps, self.muon = weight_decay, warmup_steps, muon
        self._frozen = [name for name in _TRAINED_APART if getattr(self, name)] + (freeze or [])
        for name in self._frozen:
            if name not in dict(self.named_modules()):
                raise KineLMError(f"freeze: the model has no module {name!r}.")
            self.get_submodule(name).requires_grad_(False)
        self.train()

    def arguments(self) -> dict[str, Any]:
        kept = (
            "language_model",
            *_TRAINED_APART,
            "candidates",
            "sentences",
            "opening",
            "temperature",
            "top_k",
            "brevity",
        )
        return {name: getattr(self, name) for name in kept} | {
            "encoders": dict(self.encoders),
            "decoders": dict(self.decoders),
            "tasks": self.definitions,
            "scene_view": asdict(self.scene_view),
        }

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name, module in self.named_modules(remove_duplicate=False):
            if name in self._frozen:
                module.eval()
        return self

    def hidden_matrices(self) -> list[Tensor]:
        head = self.language_model.head
        return [weight for weight in super().hidden_matrices() if head is None or weight is not head.weight]

    @property
    def body_network(self) -> Refiner | RefinerEnsemble | None:
        return self.live_refiner or self.refiner

    @property
    def reaches_trackers(self) -> bool:
        return self.refiner is not None

    def prompts(self, batch: Batch) -> Prompts:
        """Run the encoders whose inputs the batch has."""
        encoded = {
            name: part(**batch.inputs[name], **self._texts_for(part, batch))
            for filler, part in self.encoders.items()
            for name in batch.inputs
            if self._fillers.get(name) == filler
        }
        return Prompts(self.language_model, encoded, batch.values)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The answers' `loss`, and each field's own. Each window is an example of one task."""
        values, prompts = dict(batch.values), self.prompts(batch)
        for name in sorted(
            {field.name for task in self.tasks for field in task.fields if isinstance(field, Codes)}
        ):
            values[name] = self._codes(**batch.values[name])
        tasks = [self._task_for(prompts, values, row) for row in range(len(batch))]
        losses = answer_loss(prompts, tasks, values, self.corruption * self.training)
        if self.decoders and len(self.tasks) > 1:
            # DDP waits for a gradient of every weight, and a batch may have no task with points.
            parts = [
                part for task in self.tasks for f in task.point_fields for part in (f.encoder, f.decoder)
            ]
            losses["loss"] = losses["loss"] + 0 * sum(p.sum() for part in parts for p in part.parameters())
        return losses

    def decode_windows(
        self,
        batch: Batch,
        seeds: Sequence[int],
        modes: int,
        obstacles: list[Tensor | None] | None = None,
        on_motion: Callable[[Decoded], None] | None = None,
    ) -> Decoded:
        """One past and `modes` futures per window, with their texts. Values in the batch are given, not generated."""
        return readout.decode_windows(self, batch, seeds, modes, obstacles, on_motion)

    def stream(self, **options: Any) -> Any:
        """Track live. `kinelm.inference.live.stream` lists the options."""
        from kinelm.inference.live import stream

        return stream(self, **options)

    def on_fit_start(self) -> None:
        super().on_fit_start()
        if self.tokenizer is not None and not self.tokenizer.code_vectors.any():
            raise KineLMError("`tokenizer` is untrained. Fit it first, and name its checkpoint in init_from.")

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self(batch)
        # Processes see different fields, and may only be asked to agree on what all of them log.
        alone = stage == "train" or self.trainer.world_size == 1
        self.report(stage, losses if alone else {"loss": losses["loss"]}, len(batch))
        return losses["loss"]

    def _texts_for(self, encoder: Any, batch: Batch) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        model = self.language_model
        for name in encoder.reads_text:
            rows = [model.tokenize((text or "").strip()) or [PADDING] for text in batch.values[name]]
            ids = padded(rows, self.device)
            found |= {name: model.embed(ids.clamp_min(0)), f"{name}_mask": ids != PADDING}
        return found

    @torch.no_grad()
    def _codes(self, features: Tensor, mask: Tensor) -> list[list[list[int]]]:
        """Each row's codes, up to the last step that ends on a real frame."""
        codes, stride = self.tokenizer.encode(features), self.tokenizer.downsampling
        steps = (
            mask[:, stride - 1 :: stride] * torch.arange(1, codes.shape[1] + 1, device=mask.device)
        ).amax(1)
        return [row[:count] for row, count in zip(codes.tolist(), steps.tolist(), strict=True)]

    def _task_for(self, prompts: Prompts, values: dict[str, Any], row: int) -> Task:
        """In training a random one of the tasks that the row has values for, and otherwise the first."""
        possible = [
            task
            for task in self.tasks
            if prompts.fills(task, row) and any(values[name][row] for name in task.names & values.keys())
        ]
        if not possible:
            return self.tasks[0]
        if len(possible) == 1 or not self.training:
            return possible[0]
        return possible[int(torch.tensor([task.weight for task in possible]).multinomial(1))]
