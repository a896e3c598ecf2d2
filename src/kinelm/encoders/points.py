"""AutoTraces' point encoder and decoder: coordinates to embeddings, and hidden states back to coordinates."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import pad

from kinelm.component import Component
from kinelm.encoders.base import Encoder
from kinelm.errors import KineLMError
from kinelm.registry import register

#: Metres. Changes of step below this are shown in proportion, and larger ones by their logarithm.
_FINE = 0.02
_ORDER_DIM = 16


def sinusoids(values: Float[Tensor, "*shape"], dim: int, base: float = 1000.0) -> Float[Tensor, "*shape dim"]:
    """Entry 2i is sin(value / base^(2i / dim)), and entry 2i + 1 its cosine."""
    angles = values.float()[..., None] * base ** -(torch.arange(0, dim, 2, device=values.device) / dim)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)


@register("encoders")
class PointEncoder(Encoder):
    """One embedding for each point of a list. It never depends on a later point.

    Args:
        out_dim: Width of the embeddings.
        code_dim: Width of each coordinate's sinusoidal code.
        base: The ratio of the longest wavelength to the shortest, which is 2 pi metres.
        hidden_dim: Width of the hidden layer. None is `out_dim`.
        context: Above zero, each point also shows its place in the list, this many steps that led to it,
            and their changes. A small model cannot read centimetres from the sinusoids alone.
        gain: Of the Xavier initialisation.
    """

    def __init__(
        self,
        out_dim: int,
        code_dim: int = 128,
        base: float = 1000.0,
        hidden_dim: int | None = None,
        context: int = 0,
        gain: float = 0.1,
    ) -> None:
        super().__init__(out_dim)
        if code_dim < 2 or code_dim % 2 or context < 0:
            raise KineLMError("PointEncoder needs an even code_dim, and a context of 0 or more.")
        self.code_dim, self.base, self.context = code_dim, base, context
        features = 2 * code_dim + (4 * context + _ORDER_DIM if context else 0)
        self.layers = _layers([features, hidden_dim or out_dim, out_dim], gain)

    def forward(
        self,
        points: Float[Tensor, "batch count 2"],
        mask: Bool[Tensor, "batch count"] | None = None,
        first: int = 0,
    ) -> tuple[Float[Tensor, "batch count out_dim"], Bool[Tensor, "batch count"]]:
        """Embed points in metres. `mask` is False on padding. Points before number `first` are context only."""
        if points.ndim != 3 or points.shape[-1] != 2:
            raise KineLMError(f"PointEncoder takes (batch, count, 2) points, not {tuple(points.shape)}.")
        if mask is None:
            mask = points.new_ones(points.shape[:2], dtype=torch.bool)
        points = points.float().masked_fill(~mask[..., None], 0)
        features = [sinusoids(points[:, first:], self.code_dim, self.base).flatten(2)]
        if self.context:
            steps, known = _changes(points, mask)
            turns, _ = _changes(steps, known)
            both = torch.cat([2 * steps, torch.asinh(turns / _FINE) / 2], -1)
            recent = pad(both, (0, 0, self.context - 1, 0)).unfold(1, self.context, 1)[:, first:]
            features += [recent.flatten(2), sinusoids(mask.cumsum(1)[:, first:], _ORDER_DIM, 20.0)]
        return _in_full_precision(self.layers, torch.cat(features, -1)), mask[:, first:]


class Located(NamedTuple):
    """A decoder's answer, in metres: the best single guess, and rival guesses with their log-probabilities."""

    point: Float[Tensor, "*shape 2"]
    proposals: Float[Tensor, "*shape proposals 2"]
    log_probs: Float[Tensor, "*shape proposals"]


@register("encoders")
class PointDecoder(Component):
    """Linear layers with GELU between them, from a hidden state to a point.

    Args:
        in_dim: Width of the hidden states.
        hidden_dim: Width of the hidden layers. None is `in_dim`.
        depth: Hidden layers.
        proposals: Rival points to give besides, each with its probability.
        scale: Metres for each unit of the last layer's output.
        gain: Of the Xavier initialisation.
    """

    def __init__(
        self,
        in_dim: int,
        hidden_dim: int | None = None,
        depth: int = 2,
        proposals: int = 0,
        scale: float = 1.0,
        gain: float = 0.1,
    ) -> None:
        super().__init__()
        self.in_dim, self.proposals, self.scale = in_dim, proposals, scale
        outputs = 4 + 3 * proposals if proposals else 2
        self.layers = _layers([in_dim, *[hidden_dim or in_dim] * depth, outputs], gain, last_gain=0.1)

    def forward(self, hidden: Float[Tensor, "*shape in_dim"]) -> Located:
        output = _in_full_precision(self.layers, hidden).float()
        point, rivals = self.scale * output[..., :2], output[..., 4:].unflatten(-1, (self.proposals, 3))
        if not self.proposals:
            return Located(point, rivals[..., :2], rivals[..., 2])
        # Only the nearest proposal learns from an example. They start on a spiral and share one spread,
        # so that none is left where no example falls.
        order = torch.arange(self.proposals, device=hidden.device)
        angle = order * math.pi * (3 - math.sqrt(5))
        spiral = (order / self.proposals)[:, None] * torch.stack([angle.cos(), angle.sin()], -1)
        spread = self.scale * output[..., None, 2:4].clamp_max(5).exp() / 2
        proposals = point.detach()[..., None, :] + spread * (spiral + rivals[..., :2])
        return Located(point, proposals, rivals[..., 2].log_softmax(-1))


def _changes(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Each value less the one before it, or zero unless both are known, and where they are."""
    both = known & pad(known, (1, 0))[:, :-1]
    return values.diff(dim=1, prepend=values[:, :1]) * both[..., None], both


def _layers(widths: list[int], gain: float, last_gain: float | None = None) -> nn.Sequential:
    linears = [nn.Linear(*pair) for pair in pairwise(widths)]
    for layer in linears:
        nn.init.xavier_uniform_(layer.weight, last_gain if last_gain and layer is linears[-1] else gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*[module for layer in linears for module in (nn.GELU(), layer)][1:])


def _in_full_precision(layers: nn.Sequential, values: Tensor) -> Tensor:
    """In bf16, a coordinate of 8 m would be rounded to 6 cm."""
    with torch.autocast(values.device.type, enabled=False):
        return layers(values.to(next(layers.parameters()).dtype))
