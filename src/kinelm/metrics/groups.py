"""Accuracy of answers about groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from kinelm.data.groups.batches import ANSWER, QUESTION
from kinelm.errors import KineLMError
from kinelm.language.decoding import Sampling, decode
from kinelm.metrics.base import Columns, WindowMetric
from kinelm.metrics.functional.text import rouge_l, words
from kinelm.metrics.scorer import gathering_device
from kinelm.records.windows import Batch

#: Bytes of a question's kind that are kept. They travel between processes as numbers, like every other column.
_KIND = 32


def answers(model: Any, batch: Batch) -> list[str]:
    """A composite's likeliest answer to each question. It is shown no other value of the batch."""
    task = next((task for task in model.tasks if ANSWER in task.names), None)
    if task is None:
        raise KineLMError(f"The model has no task with a text field {ANSWER!r}.")
    prompts = model.prompts(Batch(batch.inputs, {QUESTION: batch.values[QUESTION]}))
    return decode(prompts, task, range(len(batch)), Sampling()).values[ANSWER]


class AnswerAccuracy(WindowMetric):
    """The share of answers that have the reference's words: in all, by kind of question and by group size."""

    def __init__(self) -> None:
        super().__init__("groups", {"right": 1, "ROUGE-L": 1, "size": 1, "kind": _KIND})

    def update(self, said: Sequence[str], values: dict[str, Any]) -> None:  # type: ignore[override]
        """`values` are those of a batch from `GroupData`."""
        pairs = list(zip(said, values[ANSWER], strict=True))
        columns = {
            "right": [words(own) == words(truth) for own, truth in pairs],
            "ROUGE-L": [rouge_l(own, [truth]) for own, truth in pairs],
            "size": values["size"],
            "kind": [list(kind.encode()[:_KIND].ljust(_KIND)) for kind in values["kind"]],
        }
        self.add(torch.tensor(values["id"]), {name: torch.tensor(rows) for name, rows in columns.items()})

    def summarise(self, table: Columns) -> dict[str, float]:
        right, sizes = table["right"].numpy(), table["size"].numpy()
        if not len(right):
            return {}
        kinds = np.array([bytes(row).decode(errors="ignore").strip() for row in table["kind"].int().tolist()])
        found = {"questions": len(right), "accuracy": right.mean(), "ROUGE-L": table["ROUGE-L"].mean()}
        found |= {f"kind/{kind}": right[kinds == kind].mean() for kind in np.unique(kinds)}
        return found | {f"size/{size:.0f}": right[sizes == size].mean() for size in np.unique(sizes)}


class GroupScorer:
    """The `Scorer` of `GroupData`."""

    def __init__(self) -> None:
        self.accuracy = AnswerAccuracy().to(gathering_device())

    def update(self, model: Any, batch: Batch) -> None:
        self.accuracy.update(answers(model, batch), batch.values)

    def compute(self) -> dict[str, float]:
        return self.accuracy.compute()
