"""The one decoding loop, for prediction, validation and rollouts.

All rows work on the same field at once. A row that has finished it, or leaves it out, is masked
until the next. A prompt and its greedy fields are computed once, and branch at the first sampled field.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.language.causal_lm import CausalLM
from kinelm.language.fields import Anything, Field, Legal
from kinelm.language.linears import fixed_weights
from kinelm.language.points import Points
from kinelm.language.prompts import PADDING, Prompts, padded
from kinelm.language.replay import Tape
from kinelm.language.template import Task


@dataclass
class Sampling:
    """How answers are drawn.

    Attributes:
        rows: Answers per prompt.
        top_k: Above zero, draw among this many likeliest tokens only.
        everything: Sample every field, not only those that the task marks as sampled.
        constrained: Allow legal tokens only. Otherwise the model writes the whole answer, which is then parsed.
        brevity: Added to the log-probability of a full stop when a token is chosen. Leave it zero to score answers.
    """

    rows: int = 1
    temperature: float = 1.0
    top_k: int = 0
    everything: bool = False
    constrained: bool = True
    brevity: float = 0.0


@dataclass
class Answers:
    """Answers in order of their prompts.

    Attributes:
        source: Each row's prompt.
        tokens: `PADDING` where a row had nothing to add.
        log_probs: Of each generated token, under the distribution that it was drawn from. Zero elsewhere.
        legal: For each column, what could be generated there. None for columns that were fed.
        values: Each row's value of each field, None where it was left out or broken.
        broken: How many fields of each row broke the template.
    """

    source: Int[Tensor, " rows"]
    tokens: Int[Tensor, "rows length"]
    log_probs: Float[Tensor, "rows length"]
    legal: list[Legal | None] = field(default_factory=list)
    values: dict[str, list[Any]] = field(default_factory=dict)
    broken: list[int] = field(default_factory=list)


def legal_log_probs(model: CausalLM, hidden: Tensor, legal: Legal, sampling: Sampling) -> Tensor:
    """The distribution over `legal` that tokens are drawn from, for sampling and for scoring alike."""
    logits = model.logits(hidden, legal.start, legal.stop)
    if sampling.temperature != 1:
        logits = logits / sampling.temperature
    if legal.banned is not None:
        logits[..., legal.banned - legal.start] = -math.inf
    if 0 < sampling.top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(sampling.top_k).values[..., -1:], -math.inf)
    return logits.log_softmax(-1)


@torch.no_grad()
def decode(
    prompts: Prompts,
    task: Task,
    seeds: Sequence[int],
    sampling: Sampling,
    given: Mapping[str, list[Any]] | None = None,
    skip: Collection[str] = (),
    keep: Mapping[str, Callable[[Answers], Tensor]] | None = None,
    lengths: Mapping[str, int] | None = None,
    tape: Tape | None = None,
) -> Answers:
    """Answer each prompt `sampling.rows` times.

    Args:
        seeds: One per prompt. A prompt's answers do not depend on the others in its batch.
        given: Values to feed instead of generating, per prompt. None leaves the field out of that row.
        skip: Fields to leave out.
        keep: After the named field, a function that picks the rows to go on with.
        lengths: How many points to write in the named fields, where that is fewer than their most.
        tape: Filled with the backbone's products, for `score` to reuse.
    """
    decoder = _Decoder(prompts, task, seeds, sampling, tape)
    fields = [item for item in task.fields if item.name not in skip]
    for index, item in enumerate(fields):
        if isinstance(item, Points):
            if not sampling.constrained:
                raise KineLMError(f"{item.name} is points, which only constrained decoding can write.")
            if not 1 <= (count := (lengths or {}).get(item.name, item.steps)) <= item.steps:
                raise KineLMError(f"The model writes 1 to {item.steps} of {item.name}, not {count}.")
            fields[index] = replace(item, steps=count)
    with fixed_weights():
        if sampling.constrained:
            _field_by_field(decoder, fields, given or {}, keep or {})
        else:
            _all_at_once(decoder, task, fields)
    return decoder.answers


def _field_by_field(
    decoder: "_Decoder",
    fields: list[Field],
    given: Mapping[str, list[Any]],
    keep: Mapping[str, Callable[[Answers], Tensor]],
) -> None:
    answers = decoder.answers
    for item in fields:
        sampled = item.name not in given and (item.sampled or decoder.sampling.everything)
        if sampled:
            decoder.branch()
        source = answers.source.tolist()
        if item.name in given:
            values = [given[item.name][prompt] for prompt in source]
            decoder.feed([[] if value is None else item.lead + item.encode(value) for value in values])
            if isinstance(item, Points) and any(values):
                points, real = item.stacked(values)
                decoder.show(item, points - item.line(answers.values, points), real)
        else:
            active = [decoder.prompts.has(item.needs, prompt) for prompt in source]
            decoder.feed([item.lead * on for on in active])
            if isinstance(item, Points):
                values = decoder.locate(item, active, sampled)
            else:
                written = decoder.generate(item, active, sampled)
                values = [item.decode(row) if on else None for row, on in zip(written, active, strict=True)]
        answers.values[item.name] = values
        if item.name in keep:
            decoder.select(keep[item.name](answers))
    decoder.branch()
    answers.broken = [0] * len(answers.source)


def _all_at_once(decoder: "_Decoder", task: Task, fields: list[Field]) -> None:
    decoder.branch()
    answers, end = decoder.answers, task.tail[-1] if task.tail else None
    whole = Anything(name="", steps=task.longest_answer, end=end, size=decoder.model.size)
    written = decoder.generate(whole, [True] * len(answers.source), sampled=True, close=False)
    parsed = [
        task.parse(tokens, [item for item in fields if decoder.prompts.has(item.needs, prompt)])
        for tokens, prompt in zip(written, answers.source.tolist(), strict=True)
    ]
    answers.values = {item.name: [values.get(item.name) for values, _ in parsed] for item in fields}
    answers.broken = [broken for _, broken in parsed]


class _Decoder:
    """The rows being written. Tokens wait until a hidden state is needed, then go through in one pass."""

    def __init__(
        self, prompts: Prompts, task: Task, seeds: Sequence[int], sampling: Sampling, tape: Tape | None
    ) -> None:
        from kinelm.language.cache import RowCache

        self.prompts, self.model, self.sampling = copy(prompts), prompts.model, sampling
        room = task.longest_answer
        self.waiting = prompts.padded([prompts.row(task, row) for row in range(len(seeds))], room)
        self.cache = RowCache(self.model, self.waiting, sampling.rows, room)
        self.device, self.tape = self.waiting.device, tape
        if tape:
            tape.capacity = self.waiting.numel() + len(seeds) * sampling.rows * (room + 1)
        self.hidden = self.model.added.new_zeros(len(seeds), self.model.width)
        source = torch.arange(len(seeds), device=self.device)
        self.answers = Answers(source, self.waiting[:, :0], self.hidden[:, :0].float())
        # Each row draws from its own numbers, one after another.
        self.chances = np.stack([np.random.default_rng(seed).random((sampling.rows, room)) for seed in seeds])
        self.uniform: Tensor | None = None
        self.drawn = torch.zeros_like(source)

    def branch(self) -> None:
        """Give each prompt its rows, unless it has them."""
        if self.uniform is None:
            if self.sampling.rows > 1:
                self.select(torch.arange(len(self.hidden)).repeat_interleave(self.sampling.rows))
            self.uniform = torch.from_numpy(self.chances).flatten(0, 1).to(self.answers.log_probs)

    def select(self, rows: Tensor) -> None:
        if len(rows) > len(self.hidden) and self.waiting.shape[1] > 1:
            self._advance()
        rows, answers = rows.to(self.device), self.answers
        self.cache.select(rows)
        if self.tape:
            self.tape.select(rows)
        self.waiting, self.hidden, self.drawn = (
            tensor[rows] for tensor in (self.waiting, self.hidden, self.drawn)
        )
        self.uniform = None if self.uniform is None else self.uniform[rows]
        answers.source, answers.tokens, answers.log_probs = (
            tensor[rows] for tensor in (answers.source, answers.tokens, answers.log_probs)
        )
        order = rows.tolist()
        answers.values = {name: [values[row] for row in order] for name, values in answers.values.items()}

    def feed(self, rows: list[list[int]]) -> None:
        if any(rows):
            tokens = padded(rows, self.device)
            self._append(tokens, torch.zeros_like(tokens), None)

    def generate(self, item: Field, active: list[bool], sampled: bool, close: bool = True) -> list[list[int]]:
        """Write one field in the active rows, and return each row's tokens."""
        first, open_rows = self.answers.tokens.shape[1], torch.tensor(active, device=self.device)
        for step in range(item.steps if any(active) else 0):
            self._advance()
            legal = item.legal(step)
            log_probs = legal_log_probs(self.model, self.hidden, legal, self.sampling)
            favoured = self._briefer(log_probs, item)
            choice = self._draw(favoured, open_rows) if sampled else favoured.argmax(-1, keepdim=True)
            tokens = (choice + legal.start).masked_fill(~open_rows[:, None], PADDING)
            self._append(tokens, log_probs.gather(1, choice) * open_rows[:, None], legal)
            if item.end is not None:
                open_rows = open_rows & (tokens[:, 0] != item.end)
                if not open_rows.any():
                    break
        if item.end is not None and close:
            self.feed([[item.end] * unfinished for unfinished in open_rows.tolist()])
        return [
            [token for token in row if token != PADDING] for row in self.answers.tokens[:, first:].tolist()
        ]

    def locate(self, item: Points, active: list[bool], sampled: bool) -> list[list[list[float]] | None]:
        """Write a field of points in the active rows, and return each row's. Rows share out any proposals."""
        on, source = torch.tensor(active, device=self.device)[:, None], self.answers.source
        rank = torch.arange(len(source), device=source.device) - torch.searchsorted(source, source)
        rivals = self.sampling.rows if sampled and item.decoder.proposals else 1
        points = self.answers.log_probs.new_zeros(len(source), 0, 2)
        for step in range(item.steps if any(active) else 0):
            self._advance()
            point, log_prob = item.choose(self.hidden, rank, rivals)
            points = torch.cat([points, point[:, None]], 1)
            self._append(torch.where(on, item.token, PADDING), log_prob[:, None] * on, item.legal(step))
            self.show(item, points, on.expand(-1, step + 1), step)
        points = points + item.line(self.answers.values, points)
        return [row if open_row else None for row, open_row in zip(points.tolist(), active, strict=True)]

    def show(self, item: Points, points: Tensor, real: Tensor, first: int = 0) -> None:
        """Put the embeddings of the points from number `first` on in place of the last waiting tokens."""
        embeddings, new = item.encoder(points, real, first=first)
        self.waiting[:, -new.shape[1] :][new] = self.prompts.add(embeddings[new])

    def _briefer(self, log_probs: Tensor, item: Field) -> Tensor:
        if self.sampling.brevity and item.full_stop is not None:
            log_probs = log_probs.clone()
            log_probs[:, item.full_stop] += self.sampling.brevity
        return log_probs

    def _draw(self, log_probs: Tensor, open_rows: Tensor) -> Tensor:
        assert self.uniform is not None
        cumulative = log_probs.exp().cumsum(-1)
        level = self.uniform.gather(1, self.drawn[:, None]).clamp(1e-9, 1 - 1e-6) * cumulative[:, -1:]
        self.drawn = self.drawn + open_rows
        return torch.searchsorted(cumulative, level)

    def _append(self, tokens: Tensor, log_probs: Tensor, legal: Legal | None) -> None:
        self.waiting = torch.cat([self.waiting, tokens], 1)
        self.answers.tokens = torch.cat([self.answers.tokens, tokens], 1)
        self.answers.log_probs = torch.cat([self.answers.log_probs, log_probs], 1)
        self.answers.legal += [legal] * tokens.shape[1]

    def _advance(self) -> None:
        """Run the waiting tokens, and keep the hidden state of each row's last real one."""
        if not self.waiting.shape[1]:
            return
        real = self.waiting != PADDING
        with self.tape.recording(real) if self.tape else nullcontext():
            hidden = self.cache.advance(self.prompts.embed(self.waiting), real)
        last = hidden[torch.arange(len(real), device=real.device), real.cumsum(1).argmax(1)]
        self.hidden = torch.where(real.any(1, keepdim=True), last, self.hidden)
        self.waiting = self.waiting[:, :0]
