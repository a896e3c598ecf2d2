"""Samples several sentences, and keeps the one that the others and the motion bear out.

The likeliest sentence, word by word, often tells of something that did not happen. Samples err in different
ways, so what most of them say is more often true.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from kinelm.geometry.timing import SPAN
from kinelm.inference.decoded import Decoded
from kinelm.language.decoding import Answers, Sampling, decode
from kinelm.language.prompts import Prompts
from kinelm.metrics.functional.text import agreement

if TYPE_CHECKING:
    from kinelm.models.composite import MotionLM

PAST_TEXT, FUTURE_TEXT = "past_text", "future_text"
#: Rare pieces of words are left out, since a small model makes nonsense of them.
_TEMPERATURE, _TOP_K = 0.7, 12
#: What the critic's cosine between a sentence and the motion counts, beside the share of words in common.
_CRITIC = 0.4


def narrate(
    model: "MotionLM",
    prompts: Prompts,
    answers: Answers,
    wanted: set[str],
    found: Decoded,
    seeds: Sequence[int],
    seen: Tensor | None,
) -> None:
    """Fill in the `wanted` texts. `seen` (windows, frames) says which frames of the past are real."""
    drafts, each = sample(model, prompts, answers, wanted, seeds), len(answers.source) // len(seeds)
    critic, past, future = model.critic, None, None
    if critic is not None and seen is not None and (bodies := found.outputs()).past_joints is not None:
        past = critic.embed_motion(bodies.past_joints, seen[:, -SPAN:])
        if bodies.future_joints is not None:
            joints = bodies.future_joints.flatten(0, 1)
            future = critic.embed_motion(joints, torch.ones_like(joints[..., 0, 0], dtype=torch.bool))
            future = (future + past.repeat_interleave(each, 0)) / 2
    if PAST_TEXT in drafts:
        pooled = [[text for row in rows for text in row] for rows in grouped(drafts[PAST_TEXT], each)]
        found.past_text = _best(model, pooled, past)
    if FUTURE_TEXT in drafts:
        # People mostly carry on, so what was said of the past competes too, and the past has a say.
        pooled = [
            [text for name in sorted(drafts) for text in drafts[name][row]]
            for row in range(len(answers.source))
        ]
        found.future_text = grouped(_best(model, pooled, future), each)


def sample(
    model: "MotionLM", prompts: Prompts, answers: Answers, wanted: set[str], seeds: Sequence[int]
) -> Mapping[str, list[list[str]]]:
    """For each text field and answer, `model.sentences` sentences that could follow its other fields."""
    source, task = answers.source.tolist(), copy(model.tasks[0])
    opening = model.language_model.tokenize(model.opening)
    task.fields = [
        replace(item, lead=item.lead + opening, steps=max(item.steps - len(opening), 1))
        if item.name in wanted
        else item
        for item in task.fields
    ]
    each = copy(prompts)
    each.ids = {name: [rows[row] for row in source] for name, rows in prompts.ids.items()}
    each.values = {s.name: [prompts.values[s.name][row] for row in source] for s in task.slots if s.is_text}
    sampling = Sampling(model.sentences, _TEMPERATURE, _TOP_K, everything=True, brevity=model.brevity)
    skip = task.names - wanted - answers.values.keys()
    own = [seeds[window] << 8 | row % (len(source) // len(seeds)) for row, window in enumerate(source)]
    values = decode(each, task, own, sampling, answers.values, skip).values
    return {
        name: grouped([f"{model.opening} {text or ''}".strip() for text in values[name]], model.sentences)
        for name in wanted
    }


def _best(model: "MotionLM", drafts: list[list[str]], motions: Tensor | None) -> list[str]:
    scores = torch.stack([agreement(texts).fill_diagonal_(0).mean(1) for texts in drafts])
    if model.critic is not None and motions is not None:
        said = model.critic.embed_text([text for texts in drafts for text in texts]).unflatten(
            0, scores.shape
        )
        scores = scores + _CRITIC * (said * motions[:, None]).sum(-1).cpu()
    return [texts[best] for texts, best in zip(drafts, scores.argmax(1).tolist(), strict=True)]


def grouped(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
