"""Metrics in the space of a motion-text evaluator. They are the same under both protocols."""

import torch

from kinelm.metrics.base import Columns, WindowMetric, counts, known, present
from kinelm.metrics.functional import embedding
from kinelm.metrics.functional.embedding import DISTANCES, Evaluator
from kinelm.metrics.segments import Segment
from kinelm.records.windows import Outputs, Truth

#: Sizes of retrieval pools: the paper's, and that of its released code.
POOL, SMALL_POOL = 300, 32


class Realism(WindowMetric):
    """FID and Diversity of all modes, each cut to the frames that its truth has."""

    def __init__(self, evaluator: Evaluator, part: str = "future") -> None:
        super().__init__(f"embedding/{part}", dict.fromkeys(("motion", "true"), evaluator.embedding_dim))
        self.evaluator, self.part = evaluator, part

    def update(self, outputs: Outputs, truth: Truth) -> None:
        segment = Segment.of(outputs, truth, self.part)
        if segment.joints is None:
            return
        rows = segment.mask.any(1)
        motions = [("true", segment.true_joints), *(("motion", mode) for mode in segment.joints.unbind(1))]
        for slot, (name, joints) in enumerate(motions):
            self.add(
                truth.ids[rows], {name: self.evaluator.embed_motion(joints[rows], segment.mask[rows])}, slot
            )

    def summarise(self, table: Columns) -> dict[str, float]:
        motions, true = present(table["motion"]), present(table["true"])
        if len(true) < 2:
            return {}
        return {
            "FID": embedding.frechet_distance(motions, true),
            "Diversity": embedding.diversity(motions),
            "Diversity_truth": embedding.diversity(true),
            "windows": len(true),
        }


class Alignment(WindowMetric):
    """R-precision and the three matching distances of the likeliest mode, in windows with a reference.

    `R@n` ranks true motions by their distance to the predicted text, in pools of `pool`. `R@n_truth` uses
    the first reference in its place, which shows how much the evaluator itself can tell apart.
    """

    def __init__(self, evaluator: Evaluator, part: str = "past") -> None:
        vectors = dict.fromkeys(("text", "true_text", "true_motion"), evaluator.embedding_dim)
        super().__init__(f"alignment/{part}", vectors | dict.fromkeys(DISTANCES, 1))
        self.evaluator, self.part = evaluator, part

    def update(self, outputs: Outputs, truth: Truth) -> None:
        segment = Segment.of(outputs, truth, self.part)
        if any(segment.references) and not (segment.joints is None and segment.text is None):
            found = embedding.embed_segment(self.evaluator, segment)
            rows = known(found["true_text"]) & known(found["true_motion"])
            self.add(truth.ids.to(rows.device)[rows], {name: values[rows] for name, values in found.items()})

    def summarise(self, table: Columns) -> dict[str, float]:
        values = super().summarise({name: table[name] for name in DISTANCES})
        rows = known(table["text"])
        if rows.sum() > 1:
            values["pool"] = min(POOL, int(rows.sum()))
            for suffix, text, pool in (
                ("", "text", POOL),
                ("_truth", "true_text", POOL),
                (f"_of_{SMALL_POOL}", "text", SMALL_POOL),
            ):
                ranks = embedding.retrieval_ranks(table[text][rows], table["true_motion"][rows], pool)
                values |= {f"R@{top}{suffix}": float((ranks <= top).double().mean()) for top in (1, 2, 3)}
        return values | counts(table, windows="true_text")


class Retrieval(WindowMetric):
    """An evaluator's own loss and accuracy on true pairs, in pools of 32. Fill it with `add`."""

    def __init__(self, width: int, temperature: float) -> None:
        super().__init__("retrieval", {"text": width, "motion": width})
        self.temperature = temperature

    def summarise(self, table: Columns) -> dict[str, float]:
        texts, motions = table["text"], table["motion"]
        if not len(texts):
            return {"pairs": 0}
        # Between unit vectors, the squared distance is 2 - 2 cos.
        pools = embedding.pooled_distances(texts, motions, SMALL_POOL)
        logs = [(apart.square() / (-2 * self.temperature)).log_softmax(1).diagonal() for apart in pools]
        ranks = embedding.retrieval_ranks(texts, motions, SMALL_POOL)
        return {
            "loss": -float(torch.cat(logs).mean()),
            "accuracy": float((ranks == 1).double().mean()),
            "top3": float((ranks <= 3).double().mean()),
            "pairs": len(texts),
        }
