"""Samples several sentences, and keeps the one that the others and the motion bear out.

The likeliest sentence, word by word, often tells of something that did not happen. Samples err in different
ways, so what most of them say is more often true.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from jaxtyping import Float
from torch import Tensor

from kinelm.geometry.timing import SPAN
from kinelm.inference.decoded import Decoded
from kinelm.language.decoding import Answers, Sampling, decode
from kinelm.language.prompts import Prompts
from kinelm.metrics.functional.text import agreement, words

if TYPE_CHECKING:
    from kinelm.models.composite import MotionLM

PAST_TEXT, FUTURE_TEXT = "past_text", "future_text"
#: Rare pieces of words are left out, since a small model makes nonsense of them.
_TEMPERATURE, _TOP_K = 0.7, 12
#: What the critic's cosine between a sentence and the motion counts, beside how far their gists agree.
#: A future is less certain, so its sentence stays nearer to what most samples say.
_PAST_CRITIC, _FUTURE_CRITIC = 0.4, 0.25
#: People mostly carry on, so the past's sentences have this share of the vote on a future's, however many they are.
_CARRYING_ON = 0.75
#: Frames at the end of the past. By the critic, they are more like the true future than a generated one is.
_RECENT = SPAN // 2
_FILLERS = frozenset(
    words("a the person their his her and then to in of with is it its on them he she they while")
)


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
    anchors = _anchors(model, found, seen)
    past, future = (grouped(drafts.get(name, []), each) for name in (PAST_TEXT, FUTURE_TEXT))
    if past:
        chosen = _best(model, past, torch.ones(1, each), anchors.get(PAST_TEXT))
        found.past_text = [texts[0] for texts in chosen]
    if future:
        votes = torch.eye(each)
        if past:
            future = [before + after for before, after in zip(past, future, strict=True)]
            votes = torch.cat([torch.full_like(votes, _CARRYING_ON / each), (1 - _CARRYING_ON) * votes], 1)
        found.future_text = _best(model, future, votes, anchors.get(FUTURE_TEXT))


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


def _anchors(model: "MotionLM", found: Decoded, seen: Tensor | None) -> dict[str, Tensor]:
    """By text field, (windows, outputs, channels). Its product with a sentence's embedding adds to that one's score."""
    if model.critic is None or seen is None or (bodies := found.outputs()).past_joints is None:
        return {}
    past = model.critic.embed_motion(bodies.past_joints, seen[:, -SPAN:])[:, None]
    anchors = {PAST_TEXT: _PAST_CRITIC * past}
    if bodies.future_joints is not None:
        recent = model.critic.embed_motion(bodies.past_joints[:, -_RECENT:], seen[:, -_RECENT:])[:, None]
        joints = bodies.future_joints.flatten(0, 1)
        future = model.critic.embed_motion(joints, torch.ones_like(joints[..., 0, 0], dtype=torch.bool))
        anchors[FUTURE_TEXT] = _FUTURE_CRITIC * (past + recent + future.unflatten(0, (len(past), -1))) / 3
    return anchors


def _best(
    model: "MotionLM",
    windows: list[list[list[str]]],
    votes: Float[Tensor, "outputs groups"],
    anchors: Tensor | None,
) -> list[list[str]]:
    """For each window and output, the best sentence among the window's groups that have a vote on it."""
    drafts = [[text for group in groups for text in group] for groups in windows]
    weights = votes.repeat_interleave(len(windows[0][0]), 1)
    shared = torch.stack([agreement([_gist(text) for text in texts]).fill_diagonal_(0) for texts in drafts])
    with torch.autocast("cpu", enabled=False):
        scores = weights / weights.sum(1, keepdim=True) @ shared
    if model.critic is not None and anchors is not None:
        said = model.critic.embed_text([text for texts in drafts for text in texts])
        scores = scores + (anchors[:, :, None] * said.unflatten(0, (len(drafts), 1, -1))).sum(-1).cpu()
    chosen = scores.masked_fill(weights == 0, -torch.inf).argmax(-1).tolist()
    return [[texts[index] for index in best] for texts, best in zip(drafts, chosen, strict=True)]


def _gist(text: str) -> str:
    """The first letters of each word that tells something, so that "is running" agrees with "runs".

    Every gist has the same subject, or else one word would decide how alike two short ones are.
    """
    return " ".join(["a person", *(word[:3] for word in words(text) if word not in _FILLERS)])


def grouped(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
