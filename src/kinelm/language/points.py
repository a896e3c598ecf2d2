"""The points field. Each point is one `<point>` token, whose coordinates travel in the embeddings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from kinelm.encoders import Encoder
from kinelm.encoders.points import PointDecoder
from kinelm.errors import KineLMError
from kinelm.geometry.covering import medoids
from kinelm.language.fields import Field, Legal

TOKEN = "<point>"
#: Naming the nearest proposal is mostly guesswork, and at full weight its noise drowns the distances.
_NAMING = 0.2


@dataclass(kw_only=True)
class Points(Field):
    """A list of up to `steps` [x, y] points. The hidden state before each is decoded, and the point fed back.

    Attributes:
        drift: In training, the points that are fed back stray from the true ones by about this many metres
            a step. Shown the truth, a model learns little but to repeat the last step.
        towards: An earlier field of one point, which is reached after `horizon` steps. What is decoded and fed
            back is then each point's offset from the straight line there. A small model learns that far sooner.
    """

    token: int
    encoder: Encoder
    decoder: PointDecoder
    drift: float = 0.0
    towards: str | None = None
    horizon: int = 1

    def legal(self, step: int) -> Legal:
        return Legal(self.token, self.token + 1)

    def encode(self, value: list[list[float]]) -> list[int]:
        if len(value) > self.steps:
            raise KineLMError(f"{self.name} has {len(value)} points, and its max_points is {self.steps}.")
        return [self.token] * len(value)

    def complete(self, tokens: list[int]) -> bool:
        return bool(tokens)

    def stacked(self, values: list[Any]) -> tuple[Float[Tensor, "rows count 2"], Bool[Tensor, "rows count"]]:
        """Each row's points, or None, padded on the right."""
        rows = [value or [] for value in values]
        count, device = max(1, *map(len, rows)), self.decoder.device
        points = [row + [[0.0, 0.0]] * (count - len(row)) for row in rows]
        lengths = torch.tensor([len(row) for row in rows], device=device)
        mask = torch.arange(count, device=device) < lengths[:, None]
        return torch.tensor(points, dtype=torch.float32, device=device), mask

    def line(self, values: Mapping[str, list[Any]], like: Float[Tensor, "rows count 2"]) -> Tensor:
        """What the points are measured from: zero, or the line towards each row's earlier point."""
        if self.towards is None or self.towards not in values:
            return torch.zeros_like(like)
        return self.stacked(values[self.towards])[0][:, :1] * _numbers(like) / self.horizon

    def strayed(self, points: Float[Tensor, "rows count 2"]) -> Float[Tensor, "rows count 2"]:
        """The points along a slightly wrong course. It is smooth, so that it looks like a real one."""
        time = _numbers(points)
        pace, bend = self.drift * torch.randn(2, len(points), 1, 2, device=points.device)
        return points + pace * time + bend * time**2 / 8

    def losses(self, hidden: Float[Tensor, "n width"], truth: Float[Tensor, "n 2"]) -> dict[str, Tensor]:
        """Terms to add to the loss: the mean L1 error and, with proposals, two for the nearest of them."""
        found, count = self.decoder(hidden), max(len(truth), 1)
        terms = {f"{self.name}_l1": (found.point - truth).abs().sum() / count}
        if self.decoder.proposals:
            distance, nearest = (found.proposals - truth[:, None]).norm(dim=-1).min(1, keepdim=True)
            terms[f"{self.name}_nearest"] = distance.sum() / count
            terms[f"{self.name}_naming"] = -_NAMING * found.log_probs.gather(1, nearest).sum() / count
        return terms

    def choose(
        self, hidden: Float[Tensor, "rows width"], rank: Int[Tensor, " rows"], rivals: int
    ) -> tuple[Float[Tensor, "rows 2"], Float[Tensor, " rows"]]:
        """Each row's point and its log-probability, where the row is number `rank` of `rivals` for its prompt.

        A row without rivals gets the best single guess.
        """
        found = self.decoder(hidden)
        if rivals == 1:
            return found.point, found.point.new_zeros(len(hidden))
        if rivals > self.decoder.proposals:
            raise KineLMError(f"The model proposes {self.decoder.proposals} of {self.name}, not {rivals}.")
        chosen, shares = cover(found.proposals, found.log_probs.exp(), rivals)
        rows = torch.arange(len(hidden), device=hidden.device)
        return found.proposals[rows, chosen[rows, rank]], shares[rows, rank].clamp_min(1e-30).log()


def _numbers(points: Float[Tensor, "rows count 2"]) -> Int[Tensor, "count 1"]:
    return torch.arange(1, points.shape[1] + 1, device=points.device)[:, None]


def cover(
    points: Float[Tensor, "rows all 2"], weights: Float[Tensor, "rows all"], count: int
) -> tuple[Int[Tensor, "rows count"], Float[Tensor, "rows count"]]:
    """The points that lie nearest to all, picked greedily, and the weight that each stands for, largest first."""
    if count == points.shape[1]:
        shares, order = weights.sort(descending=True, stable=True)
        return order, shares
    return medoids((points[:, :, None] - points[:, None]).norm(dim=-1), weights, count, passes=0)
