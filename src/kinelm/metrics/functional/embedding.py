"""Measures in an evaluator's space. Random choices have a fixed seed and leave the global generator alone."""

from collections.abc import Iterator
from typing import Protocol

import torch
from jaxtyping import Float, Int
from torch import Tensor

from kinelm.metrics.segments import Segment

Embeddings = Float[Tensor, "rows width"]
DISTANCES = ("d_gp", "d_pg", "d_pp")
_DIVERSITY_ROWS = 1000


class Evaluator(Protocol):
    """What metrics and rewards need of a motion-text evaluator."""

    embedding_dim: int

    def embed_motion(self, joints: Tensor, mask: Tensor) -> Embeddings: ...

    def embed_text(self, texts: list[str]) -> Embeddings: ...


def frechet_distance(first: Embeddings, second: Embeddings) -> float:
    """FID: the squared Fréchet distance between Gaussians fitted to two sets of at least two rows."""
    first, second = first.double(), second.double()
    one, other = (torch.atleast_2d(rows.T.cov()) for rows in (first, second))
    values, vectors = torch.linalg.eigh(one)
    root = vectors * values.clamp(min=0).sqrt()
    shared = torch.linalg.eigvalsh(root.T @ other @ root).clamp(min=0).sqrt().sum()
    shift = (first.mean(0) - second.mean(0)).square().sum()
    return max(float(shift + one.trace() + other.trace() - 2 * shared), 0.0)


def diversity(rows: Embeddings) -> float:
    """The mean distance between two different rows, over all pairs of up to 1,000 random rows."""
    return float(torch.pdist(rows[_shuffled(len(rows))[:_DIVERSITY_ROWS]].double()).mean())


def pooled_distances(texts: Embeddings, motions: Embeddings, pool: int) -> Iterator[Tensor]:
    """Deal pairs into random pools, and yield each pool's (texts, motions) distances.

    A text's own motion is on the diagonal. The last pool is filled up with motions of the first.
    """
    order = _shuffled(len(texts))
    for start in range(0, len(order), pool):
        candidates = order[torch.arange(start, start + min(pool, len(order))) % len(order)]
        queries = texts[order[start : start + pool]].double()
        yield torch.cdist(queries, motions[candidates].double(), compute_mode="donot_use_mm_for_euclid_dist")


def retrieval_ranks(texts: Embeddings, motions: Embeddings, pool: int) -> Int[Tensor, " rows"]:
    """The place, from 1, of each text's own motion within its pool. Ties count against it."""
    pools = pooled_distances(texts, motions, pool)
    return torch.cat([(apart <= apart.diagonal()[:, None]).sum(1) for apart in pools])


def embed_segment(evaluator: Evaluator, segment: Segment) -> dict[str, Tensor]:
    """Embeddings of a segment's likeliest mode and of its truth, and the distances between them.

    Returns:
        `true_motion`, `true_text` (the first reference) and, if predicted, `motion` and `text`, each
        (batch, width). Also (batch,) `d_gp` (references to predicted motion, averaged), `d_pg` (predicted
        text to true motion) and `d_pp` (between the predictions), as far as the outputs allow.
        Values are NaN where the frames or references that they need are missing.
    """
    motions = {"true_motion": segment.true_joints}
    if segment.joints is not None:
        motions["motion"] = segment.joints[:, 0]
    found = {name: evaluator.embed_motion(joints, segment.mask) for name, joints in motions.items()}
    device = found["true_motion"].device
    missing = ~segment.mask.any(-1, keepdim=True).to(device)
    found = {name: rows.masked_fill(missing, torch.nan) for name, rows in found.items()}

    counts = torch.tensor([len(texts) for texts in segment.references], device=device)
    references = evaluator.embed_text([text for texts in segment.references for text in texts])
    groups = references.split(counts.tolist())
    found["true_text"] = torch.stack([group[:1].mean(0) for group in groups])
    if "motion" in found:
        pairs = zip(groups, found["motion"], strict=True)
        found["d_gp"] = torch.stack([(group - motion).norm(dim=-1).mean() for group, motion in pairs])
    if segment.text is not None:
        found["text"] = evaluator.embed_text(segment.text)
        for distance, motion in (("d_pg", "true_motion"), ("d_pp", "motion")):
            if motion in found:
                found[distance] = (found["text"] - found[motion]).norm(dim=-1)
    return found


def _shuffled(count: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))
