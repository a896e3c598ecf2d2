"""FIction's conditional VAE, as the Ego3DLM paper adapts it. Reimplemented from that description."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from kinelm.baselines import frames
from kinelm.baselines.conditioned import STRIDE, TOKENS, Conditioned, total
from kinelm.inference.decoded import Decoded
from kinelm.records.windows import Batch
from kinelm.registry import register


class _Variational(nn.Module):
    """The posterior and the decoder of one conditional VAE, whose prior is a standard normal."""

    def __init__(self, width: int, latent: int, size: int) -> None:
        super().__init__()
        self.posterior = nn.Sequential(
            nn.Linear(size + width, width), nn.GELU(), nn.Linear(width, 2 * latent)
        )
        self.spread = nn.Linear(latent, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
            )
            for _ in range(2)
        )
        self.norm = nn.LayerNorm(width)

    def draw(self, tokens: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """A latent that explains the truth, and the mean divergence from the prior in nats."""
        mean, log_spread = self.posterior(torch.cat([tokens.mean(1), truth], -1)).float().chunk(2, -1)
        spread = log_spread.clamp(-5, 2).exp()
        divergence = ((mean.square() + spread.square() - 1) / 2 - spread.log()).sum(-1).mean()
        return mean + spread * torch.randn_like(mean), divergence

    def forward(self, tokens: Tensor, latent: Tensor) -> Tensor:
        hidden = tokens + self.spread(latent)[:, None]
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.norm(hidden)


@register("baselines")
class FIction(Conditioned):
    """A transformer joins tracking, scene and video. One conditional VAE decodes the past, another the future.

    The one past is decoded from the prior's mean, and each future from a sample of it.

    Args:
        latent: Size of each latent.
        divergence: Weight of the divergence from the prior, in metres per nat.
    """

    def __init__(self, latent: int = 8, divergence: float = 0.02, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.latent, self.divergence = latent, divergence
        self.past = _Variational(self.width, latent, frames.PAST_SIZE)
        self.future = _Variational(self.width, latent, frames.PAST_SIZE + TOKENS * 4)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        before, after = self._context(batch)
        past, future = frames.true_past(batch), frames.true_future(batch)
        route = future[:, STRIDE - 1 :: STRIDE, frames.PAST_SIZE :].flatten(1)
        past_latent, past_nats = self.past.draw(before, past.mean(1))
        latent, nats = self.future.draw(after, torch.cat([future[..., frames.POSE].mean(1), route], -1))
        return total(
            frames.past_losses(*self._past(before, past_latent, batch), past, batch),
            frames.future_losses(self.future_head(self.future(after, latent)), future, batch),
            {"loss": self.divergence * (past_nats + nats), "nats": nats.detach()},
        )

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        before, after = self._context(batch)
        poses = self._past(before, before.new_zeros(len(batch), self.latent), batch)
        past = frames.past_body(*poses, batch.inputs["tracking"])
        if not modes:
            return Decoded(past)
        latents = self.noise(seeds, modes, self.latent)
        latents = latents.take_along_dim(latents.norm(dim=-1, keepdim=True).argsort(1), 1)
        futures = self.future_head(self.future(after.repeat_interleave(modes, 0), latents.flatten(0, 1)))
        return Decoded(past, frames.futures_after(past, futures.unflatten(0, (-1, modes))))

    def _past(self, tokens: Tensor, latent: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.poses(self.past(tokens, latent), frames.observed(**batch.inputs["tracking"]))

    def _context(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Tokens for the past, and for the future, which all start from one summary of the inputs."""
        tracked = self.tracking(**batch.inputs["tracking"])[0]
        tokens = torch.cat([tracked, tracked[:, -1:]], 1) + self.places[: TOKENS + 1]
        hidden = self.mix(tokens, *self.surroundings(batch))
        return hidden[:, :-1], hidden[:, -1:] + self.places[TOKENS:]
