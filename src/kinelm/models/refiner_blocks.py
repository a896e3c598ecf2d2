"""A refiner's residual layers. Each takes (batch, time, width) features and a mask of the real frames."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, pad, scaled_dot_product_attention, silu

HEADS = 4
_TAPS = 5


class Block(nn.Module):
    """A convolution over three frames `dilation` apart, written as matrix products for speed."""

    def __init__(self, width: int, dilation: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.dilation, self.norm, self.dropout = dilation, nn.LayerNorm(width), nn.Dropout1d(dropout)
        self.mix, self.out = nn.Linear(3 * width, width), nn.Linear(width, width)
        self.padding = (0, 0, 2 * dilation, 0) if causal else (0, 0, dilation, dilation)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        padded = pad(self.norm(x) * mask[..., None], self.padding)
        taps = torch.cat([padded.narrow(1, tap * self.dilation, x.shape[1]) for tap in range(3)], -1)
        return x + self.out(self.dropout(gelu(self.mix(taps)).mT).mT)


class GatedBlock(nn.Module):
    """Filters each channel alone over five frames `dilation` apart, and gates the present frame with the result."""

    def __init__(self, width: int, dilation: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.dilation, self.norm, self.dropout = dilation, nn.LayerNorm(width), nn.Dropout1d(dropout)
        self.mix, self.out = nn.Linear(width, 2 * width), nn.Linear(width, width)
        present = _TAPS - 1 if causal else _TAPS // 2
        self.reach = present * dilation
        self.taps = nn.Parameter(torch.empty(width, _TAPS))
        nn.init.normal_(self.taps, std=0.3)
        self.taps.data[:, present] += 1

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        gates, values = self.mix(self.norm(x)).chunk(2, -1)
        # As an image of one row with its channels last, this needs no copy.
        image, taps = (gates * mask[..., None]).mT[:, :, None], self.taps[:, None, None]
        image = conv2d(image, taps, padding=(0, self.reach), dilation=(1, self.dilation), groups=len(taps))
        return x + self.out(self.dropout((silu(image[:, :, 0, : x.shape[1]].mT) * values).mT).mT)


class Attention(nn.Module):
    """Lets a frame read the others of its window, such as the same moment of another step."""

    def __init__(self, width: int, causal: bool) -> None:
        super().__init__()
        self.causal, self.norm = causal, nn.LayerNorm(width)
        self.mix, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = self.mix(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        # A frame always sees itself, so that none is left with nothing to read.
        seen = mask[:, None, None] | torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
        read = scaled_dot_product_attention(queries, keys, values, seen.tril() if self.causal else seen)
        return x + self.out(read.transpose(1, 2).flatten(2))
