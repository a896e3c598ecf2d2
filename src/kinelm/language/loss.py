"""Next-token loss on the answers of a batch."""

from copy import copy
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout

from kinelm.language.fields import Codes, Text
from kinelm.language.prompts import PADDING, Prompts
from kinelm.language.template import Task

_FIXED = "format"


def answer_loss(
    prompts: Prompts, tasks: list[Task], values: dict[str, Any], corruption: float = 0
) -> dict[str, Tensor]:
    """Mean cross-entropy over all answer tokens as `loss`, and the mean of each field that occurs.
    The errors of points are added to `loss`, and given under names of their own.

    Row `i` is an example of `tasks[i]`. A field without a value is left out. The fixed text after a
    gap or an unfinished field carries no loss, so the model learns only the whole format.

    Args:
        corruption: Chance that the model is shown a random motion code in place of the true one. Words are
            swapped, and embedding channels dropped, a third as often.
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
    shown = _corrupted(ids, owners, names, tasks, corruption) if corruption else ids
    prompts, pointed = copy(prompts), []
    for item in {item.name: item for task in tasks for item in task.point_fields}.values():
        places = owners == names.index(item.name)
        given = values.get(item.name) or [None] * len(tasks)
        points, real = item.stacked(
            [v if on else None for v, on in zip(given, places.any(1).tolist(), strict=True)]
        )
        points = points - item.line(values, points)
        fed = item.strayed(points) if item.drift and item.decoder.training else points
        shown = shown.masked_scatter(places, prompts.add(item.encoder(fed, real)[0][real]))
        pointed.append((item, places, points[real]))
    embeddings, mask = dropout(prompts.embed(shown, scores_text=True), corruption / 3), ids != PADDING
    same = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    shared = min(len(list(same)), min(shortest) - 1)
    parts = embeddings[:1, :shared], mask[:1, :shared], embeddings[:, shared:], mask[:, shared:]
    hidden = prompts.model.after(*parts, ids.new_zeros(len(ids)))
    ids, owners = ids[:, shared:], owners[:, shared:]

    scored = owners[:, 1:] != PADDING
    losses = prompts.model.surprisal(hidden[:, :-1][scored], ids[:, 1:][scored])
    owner = owners[:, 1:][scored]
    sums, counts = (
        losses.new_zeros(len(names)).index_add(0, owner, losses.detach()),
        owner.bincount().tolist(),
    )
    fields = {name: total / count for name, total, count in zip(names, sums, counts, strict=False) if count}
    loss = losses.sum() / max(len(losses), 1)
    for item, places, truth in pointed:
        for name, term in item.losses(hidden[:, :-1][places[:, shared + 1 :]], truth).items():
            loss, fields[name] = loss + term, term.detach()
    return {"loss": loss, **fields}


def _corrupted(ids: Tensor, owners: Tensor, names: list[str], tasks: list[Task], chance: float) -> Tensor:
    lots, others = torch.rand(ids.shape, device=ids.device), torch.randint_like(ids, 2**31)
    for field in {field.name: field for task in tasks for field in task.fields}.values():
        if isinstance(field, Codes | Text):
            swapped = (owners == names.index(field.name)) & (
                lots < chance / (3 if isinstance(field, Text) else 1)
            )
            for start, stop, _ in {field.legal(step) for step in range(1, field.steps)}:
                ids = torch.where(
                    swapped & (ids >= start) & (ids < stop), start + others % (stop - start), ids
                )
    return ids
