"""Accuracy of the seven answers about free space."""

from statistics import fmean

import torch
from torch import Tensor

from kinelm.metrics.base import Columns, WindowMetric, known
from kinelm.records.scene import DIRECTIONS, LEVELS, SIDES, Spatial
from kinelm.records.windows import Outputs, Truth

QUESTIONS = (*(f"{kind}_{side}" for kind in ("clearance", "blocked") for side in SIDES), "best")


class SpatialAccuracy(WindowMetric):
    """Plain and balanced accuracy, beside what always giving the commonest true answer would score.

    Each comes per question, as means over the three sides (`clearance/`, `blocked/`), and as the mean of
    all seven. Balanced accuracy is the mean recall of the answers that occur in the truth.
    """

    def __init__(self) -> None:
        super().__init__("spatial", {"said": len(QUESTIONS), "true": len(QUESTIONS)})

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        if outputs.spatial is None:
            return {}
        return {"said": _numbered(outputs.spatial), "true": _numbered(truth.spatial)}

    def summarise(self, table: Columns) -> dict[str, float]:
        asked, answered = known(table["true"]), known(table["said"])
        if not asked.any():
            return {}
        said, true = (table[name][asked & answered].long() for name in ("said", "true"))
        values: dict[str, float] = {"windows": len(true), "unanswered": int((asked & ~answered).sum())}
        if not len(true):
            return values
        scores = {question: _scores(said[:, n], true[:, n]) for n, question in enumerate(QUESTIONS)}
        for group in ("", "clearance", "blocked", *QUESTIONS):
            members = [score for question, score in scores.items() if question.startswith(group)]
            values |= {f"{group}/{name}".lstrip("/"): fmean(m[name] for m in members) for name in members[0]}
        return values


def _numbered(answers: list[Spatial | None]) -> Tensor:
    rows = [
        [*map(LEVELS.index, answer.clearance), *map(int, answer.blocked), DIRECTIONS.index(answer.best)]
        if answer
        else [torch.nan] * len(QUESTIONS)
        for answer in answers
    ]
    return torch.tensor(rows, dtype=torch.float32)


def _scores(said: Tensor, true: Tensor) -> dict[str, float]:
    right = (said == true).double()
    answers, frequencies = true.unique(return_counts=True)
    return {
        "accuracy": float(right.mean()),
        "commonest": int(frequencies.max()) / len(true),
        "balanced": fmean(float(right[true == answer].mean()) for answer in answers),
        "commonest_balanced": 1 / len(answers),
    }
