"""Every metric behind one `update` and one `compute`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import torch

from kinelm.metrics.base import WindowMetric
from kinelm.metrics.embedding import Alignment, Realism
from kinelm.metrics.physics import Plausibility
from kinelm.metrics.pose import PROTOCOLS, ForecastError, TrackingError
from kinelm.metrics.segments import PARTS
from kinelm.metrics.spatial import SpatialAccuracy
from kinelm.metrics.text import MalformedShare, SentenceSimilarity, TextQuality
from kinelm.records.windows import Outputs, Truth

if TYPE_CHECKING:
    from kinelm.metrics.evaluator import MotionTextEvaluator


class Report:
    """The whole evaluation of a method. Figures that its outputs do not allow are left out.

    It is not a module, so the model that holds one neither saves nor trains the networks in it.

    Args:
        evaluator: For FID, Diversity, R-precision and the matching distances. It is put in evaluation mode.
        sentence_model: A sentence-transformers folder or hub id, for SBERT.
        protocols: Any of "world" and "segment-aligned".
    """

    def __init__(
        self,
        evaluator: "MotionTextEvaluator | None" = None,
        sentence_model: str | None = None,
        protocols: Sequence[str] = PROTOCOLS,
    ) -> None:
        self.metrics: list[WindowMetric] = [
            metric(protocol) for protocol in protocols for metric in (ForecastError, TrackingError)
        ]
        self.similarity = SentenceSimilarity(sentence_model) if sentence_model else None
        for part in PARTS:
            self.metrics += [Plausibility(part), TextQuality(part, self.similarity)]
            if evaluator is not None:
                self.metrics += [Realism(evaluator.eval(), part), Alignment(evaluator, part)]
        self.metrics += [SpatialAccuracy(), MalformedShare()]

    def update(self, outputs: Outputs, truth: Truth) -> None:
        for metric in self.metrics:
            metric.update(outputs, truth)

    def compute(self) -> dict[str, float]:
        """Every figure so far, by its key. In a distributed run, all processes must call this together."""
        return {key: value for metric in self.metrics for key, value in metric.compute().items()}

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def to(self, device: torch.device | str) -> Self:
        """Move the networks and the tables. NCCL gathers only what is on the process's GPU."""
        for metric in self.metrics:
            metric.to(device)
        if self.similarity:
            self.similarity.model.to(device)
        return self
