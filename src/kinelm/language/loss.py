"""Next-token loss on the answers of a batch."""

from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kinelm.language.fields import Codes
from kinelm.language.prompts import PADDING, Prompts
from kinelm.language.template import Task

#: Below this many tokens, computing a common beginning once does not pay for the extra pass.
_WORTH_SHARING = 16
_FIXED = "format"


def answer_loss(
    prompts: Prompts, tasks: list[Task], values: dict[str, Any], corruption: float = 0
) -> dict[str, Tensor]:
    """Mean cross-entropy over all answer tokens as `loss`, and the mean of each field that occurs.

    Row `i` is an example of `tasks[i]`. A field without a value is left out. The fixed text after a
    gap or an unfinished field carries no loss, so the model learns only the whole format.

    Args:
        corruption: Chance that the model is shown a random motion code in place of the true one.
    """
    names = [_FIXED, *sorted({name for task in tasks for name in task.names})]
    rows, labels, shortest = [], [], []
    for index, task in enumerate(tasks):
        row = prompts.row(task, index)
        shortest.append(len(row))
        label, in_order = [PADDING] * len(row), True
        for field in task.fields:
            if not prompts.has(field.needs, index):
                continue
            value = values[field.name][index] if field.name in values else None
            if not value:
                in_order = False
                continue
            tokens = field.encode(value)
            row += field.lead + tokens
            label += [0 if in_order else PADDING] * len(field.lead) + [names.index(field.name)] * len(tokens)
            in_order = field.complete(tokens)
        rows.append(row + task.tail * in_order)
        labels.append(label + [0] * len(task.tail) * in_order)

    ids, owners = prompts.padded(rows), prompts.padded(labels)
    embeddings, mask = prompts.embed(_corrupted(ids, tasks, corruption)), ids != PADDING
    same = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    shared = min(len(list(same)), min(shortest) - 1) if len(rows) > 1 else 0
    if shared >= _WORTH_SHARING and prompts.model.shares_beginnings:
        parts = embeddings[:1, :shared], mask[:1, :shared], embeddings[:, shared:], mask[:, shared:]
        hidden, ids, owners = (
            prompts.model.after(*parts, ids.new_zeros(len(ids))),
            ids[:, shared:],
            owners[:, shared:],
        )
    else:
        hidden = prompts.model(embeddings, mask)

    scored = owners[:, 1:] != PADDING
    losses = cross_entropy(prompts.model.logits(hidden[:, :-1][scored]), ids[:, 1:][scored], reduction="none")
    owner = owners[:, 1:][scored]
    sums, counts = (
        losses.new_zeros(len(names)).index_add(0, owner, losses.detach()),
        owner.bincount().tolist(),
    )
    fields = {name: total / count for name, total, count in zip(names, sums, counts, strict=False) if count}
    return {"loss": losses.sum() / max(len(losses), 1), **fields}


def _corrupted(ids: Tensor, tasks: list[Task], chance: float) -> Tensor:
    codes = next((field for task in tasks for field in task.fields if isinstance(field, Codes)), None)
    if codes is None or not chance:
        return ids
    swapped, others = torch.rand(ids.shape, device=ids.device) < chance, torch.randint_like(ids, codes.size)
    for first in codes.firsts:
        ids = torch.where(swapped & (ids >= first) & (ids < first + codes.size), first + others, ids)
    return ids
