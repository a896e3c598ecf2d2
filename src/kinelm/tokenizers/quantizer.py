"""Product quantisation whose codebooks follow moving averages, identically in every process."""

import torch
import torch.distributed as dist
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn

#: A code is moved onto a fresh latent when it is used less than this, relative to an even share.
_RARE = 0.08


def summed(value: Tensor) -> Tensor:
    """A tensor added up over all processes."""
    if dist.is_available() and dist.is_initialized():
        dist.all_reduce(value)
    return value


class ProductQuantizer(nn.Module):
    """Splits each latent into equal parts, and replaces each by the nearest code of its own codebook."""

    vectors: Tensor
    usage: Tensor

    def __init__(self, codebooks: int, codes: int, width: int, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("vectors", torch.zeros(codebooks, codes, width))
        # Moving average of each code's count. The moving sum of its latents is usage times vector.
        self.register_buffer("usage", torch.zeros(codebooks, codes))

    def nearest(self, latents: Float[Tensor, "batch steps latent"]) -> Int[Tensor, "batch steps codebooks"]:
        with torch.autocast(latents.device.type, enabled=False):
            vectors = self.vectors.float()
            distance = vectors.square().sum(-1)[:, None] - 2 * self._parts(latents) @ vectors.mT
        return rearrange(distance.argmin(-1), "c (b t) -> b t c", b=len(latents))

    def look_up(self, codes: Int[Tensor, "batch steps codebooks"]) -> Float[Tensor, "batch steps latent"]:
        return self.vectors[torch.arange(len(self.vectors), device=codes.device), codes].flatten(-2)

    def forward(self, latents: Float[Tensor, "batch steps latent"]) -> tuple[Tensor, Tensor, Tensor]:
        """Quantised latents with straight-through gradients, their codes, and the commitment loss."""
        latents = latents.float()
        if self.training and not self.usage.any():
            self.vectors.copy_(self._draw(self._parts(latents)))
            self.usage.fill_(latents.shape[0] * latents.shape[1] / self.usage.shape[1])
        codes = self.nearest(latents)
        quantised = self.look_up(codes)
        if self.training:
            self._update(self._parts(latents), rearrange(codes, "b t c -> c (b t)"))
        return latents + (quantised - latents).detach(), codes, (latents - quantised).square().mean()

    def _parts(self, latents: Tensor) -> Tensor:
        return rearrange(latents.detach().float(), "b t (c d) -> c (b t) d", c=len(self.vectors))

    def _update(self, parts: Tensor, codes: Tensor) -> None:
        counts = summed(torch.zeros_like(self.usage).scatter_add_(1, codes, torch.ones_like(parts[..., 0])))
        sums = summed(
            torch.zeros_like(self.vectors).scatter_add_(1, codes[..., None].expand_as(parts), parts)
        )
        usage = self.usage.lerp(counts, 1 - self.decay)
        vectors = (self.vectors * self.usage[..., None]).lerp(sums, 1 - self.decay) / usage[..., None]
        even = usage.mean(1, keepdim=True)
        rare = usage < _RARE * even
        self.vectors.copy_(torch.where(rare[..., None], self._draw(parts), vectors))
        self.usage.copy_(torch.where(rare, 3 * _RARE * even, usage))

    def _draw(self, parts: Tensor) -> Tensor:
        """A latent for every code. Processes take turns to supply them."""
        codes = torch.arange(self.vectors.shape[1], device=parts.device)
        drawn = parts[:, torch.randint(parts.shape[1], codes.shape, device=parts.device)]
        drawn = drawn + 0.01 * parts.std() * torch.randn_like(drawn)
        if dist.is_available() and dist.is_initialized():
            drawn = drawn * (codes % dist.get_world_size() == dist.get_rank())[:, None]
        return summed(drawn.contiguous())
