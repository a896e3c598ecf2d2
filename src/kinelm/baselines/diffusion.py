"""UniEgoMotion's conditional diffusion, as the Ego3DLM paper adapts it. Reimplemented from that description."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from kinelm.baselines import frames
from kinelm.baselines.conditioned import STRIDE, TOKENS, Conditioned, total
from kinelm.errors import KineLMError
from kinelm.geometry.timing import PADDED_SPAN
from kinelm.inference.decoded import Decoded
from kinelm.records.windows import Batch
from kinelm.registry import register

#: A few values hold the route and hundreds the pose, so the route is scaled up to emerge from noise first.
_ROUTE_GAIN = 2.0


class _RouteSkip(nn.Module):
    """Moves an estimated route towards the noisy one, as far as a Gaussian spread around the estimate would.

    A network takes long to learn that by itself, and until it has, all its samples take one route.
    """

    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The spread starts as that of a random walk in velocity, which ends about a metre off.
        summing = torch.ones(PADDED_SPAN, PADDED_SPAN, dtype=torch.float64).tril()
        walk = summing @ summing
        basis, sizes, _ = torch.linalg.svd(walk * _ROUTE_GAIN / walk[-1].norm())
        self.register_buffer("basis", basis.float().contiguous())
        self.log_variance = nn.Parameter(
            2 * (sizes[:, None] * torch.tensor([0.8, 0.6, 0.1, 1])).log().float()
        )

    def forward(self, estimate: Tensor, noisy: Tensor, signal: Tensor, spread: Tensor) -> Tensor:
        with torch.autocast(noisy.device.type, enabled=False):
            variance = self.log_variance.exp()
            gain = signal * variance / (signal.square() * variance + spread.square())
            surprise = self.basis.T @ (noisy - signal * estimate * _ROUTE_GAIN)
            return estimate + self.basis @ (gain * surprise) / _ROUTE_GAIN


@register("baselines")
class UniEgoMotion(Conditioned):
    """One transformer denoises past and future together, beside the tokens of scene and video.

    It predicts the clean motion under a cosine schedule, and samples by DDIM. The one past is its first
    estimate, made from the inputs alone, since a sample lies further from the truth on average.

    Args:
        steps: Of sampling.
    """

    def __init__(self, steps: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if steps < 1:
            raise KineLMError("UniEgoMotion needs at least one sampling step.")
        self.steps = steps
        self.noisy_pose = nn.Linear(frames.PAST_SIZE * STRIDE, self.width, bias=False)
        self.noisy_route = nn.Linear(4 * STRIDE, self.width, bias=False)
        self.skip = _RouteSkip()
        self.level = nn.Sequential(nn.Linear(2, self.width), nn.GELU(), nn.Linear(self.width, self.width))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        past, future = frames.true_past(batch), frames.true_future(batch)
        clean = _joined(past, future)
        # Most of what can go wrong is decided at high noise, so training dwells there.
        time = (1.15 * torch.rand(len(batch), device=clean.device).sqrt()).clamp_max(1)
        signal, spread = _levels(time)
        noisy = signal * clean + spread * torch.randn_like(clean)
        before, after, offsets = self._denoise(noisy, time, *self._conditions(batch))
        return total(
            frames.past_losses(before, offsets, past, batch), frames.future_losses(after, future, batch)
        )

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        conditions, shape = self._conditions(batch), (2 * PADDED_SPAN, frames.FUTURE_SIZE)
        times = torch.linspace(1, 0, self.steps + 1, device=self.device).sqrt()[:, None]
        before, after, offsets = self._denoise(times.new_zeros(len(batch), *shape), times[0], *conditions)
        past = frames.past_body(before, offsets, batch.inputs["tracking"])
        if not modes:
            return Decoded(past)
        noisy, estimate = self.noise(seeds, modes, *shape).flatten(0, 1), _joined(before, after)
        estimate, *repeated = (part.repeat_interleave(modes, 0) for part in (estimate, *conditions))
        for time, later in pairwise(times[:-1]):
            (signal, spread), (next_signal, next_spread) = _levels(time), _levels(later)
            noisy = next_signal * estimate + next_spread * (noisy - signal * estimate) / spread
            estimate = _joined(*self._denoise(noisy, later, *repeated)[:2])
        futures = estimate[:, PADDED_SPAN:].unflatten(0, (-1, modes))
        futures[..., frames.PAST_SIZE :] /= _ROUTE_GAIN
        return Decoded(past, frames.futures_after(past, futures))

    def _conditions(self, batch: Batch) -> tuple[Tensor, ...]:
        """What each token and each past frame is told, and the surroundings with their mask."""
        tracked = self.tracking(**batch.inputs["tracking"])[0]
        told = torch.cat([tracked, tracked[:, -1:].expand_as(tracked)], 1) + self.places
        return told, frames.observed(**batch.inputs["tracking"]), *self.surroundings(batch)

    def _denoise(
        self, noisy: Tensor, time: Tensor, told: Tensor, observed: Tensor, others: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The clean past and future, and the body's offsets."""
        signal, spread = _levels(time)
        # Scaled by the signal, pure noise does not reach the network at all.
        pose, route = (
            part.reshape(len(noisy), 2 * TOKENS, -1) for part in (noisy * signal).split(frames.PAST_SIZE, -1)
        )
        level = self.level(torch.cat([signal, spread], -1))
        hidden = self.mix(told + level + self.noisy_pose(pose) + self.noisy_route(route), others, mask)
        before, after = hidden.split(TOKENS, 1)
        past, offsets = self.poses(before, observed)
        pose, route = self.future_head(after).split(frames.PAST_SIZE, -1)
        route = self.skip(route, noisy[:, PADDED_SPAN:, frames.PAST_SIZE :], signal, spread)
        return past, torch.cat([pose, route], -1), offsets


def _joined(past: Tensor, future: Tensor) -> Tensor:
    """(batch, 104, 142): what is diffused. The past has no route, since the head's is measured."""
    route = torch.cat([torch.zeros_like(future), future * _ROUTE_GAIN], 1)[..., frames.PAST_SIZE :]
    return torch.cat([torch.cat([past, future[..., frames.POSE]], 1), route], -1)


def _levels(time: Tensor) -> tuple[Tensor, Tensor]:
    """How much of the signal, and how much noise, there is at times from 0 (clean) to 1."""
    angle = time[:, None, None] * torch.pi / 2
    return angle.cos(), angle.sin()
