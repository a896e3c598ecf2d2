"""A table of training examples that is searched by a learned, weighted distance."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, distributed, nn

from kinelm.masking import masked_mean

#: Distances that are held at once during a search.
_AT_ONCE = 2**24


class Memory(nn.Module):
    """Keys with a row of values each. Once it is full, new examples replace the oldest."""

    key_bytes: Tensor
    value_bytes: Tensor
    added: Tensor

    def __init__(self, capacity: int, key_size: int, value_size: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.log_weights = nn.Parameter(torch.zeros(key_size))
        self.value_type = dtype
        # As bytes, since DDP cannot broadcast float16 buffers under bf16 autocast.
        for name, width in (("key_bytes", 2 * key_size), ("value_bytes", dtype.itemsize * value_size)):
            self.register_buffer(name, torch.zeros(capacity, width, dtype=torch.uint8))
        self.register_buffer("added", torch.zeros((), dtype=torch.int64))

    @property
    def keys(self) -> Tensor:
        return self.key_bytes.view(torch.float16)

    @property
    def values(self) -> Tensor:
        return self.value_bytes.view(self.value_type)

    @property
    def size(self) -> int:
        return min(int(self.added), len(self.keys))

    @torch.no_grad()
    def add(self, keys: Tensor, values: Tensor, keep: Bool[Tensor, " rows"]) -> None:
        """Store the rows to `keep`, of every process."""
        keys, values, keep = (_from_all(rows) for rows in (keys, values, keep))
        rows = keep.nonzero()[-len(self.keys) :, 0]
        places = (self.added + torch.arange(len(rows), device=rows.device)) % len(self.keys)
        self.keys[places], self.values[places] = keys[rows].to(self.keys), values[rows].to(self.values)
        self.added += len(rows)

    def loss(
        self, keys: Float[Tensor, "rows key"], cost: Float[Tensor, "rows rows"], keep: Bool[Tensor, " rows"]
    ) -> Tensor:
        """The expected cost of answering each row with a near one of the others. It trains the weights."""
        scaled = keys * self._scale(keys)
        lengths = scaled.square().sum(1)
        allowed = keep & ~torch.eye(len(keys), dtype=torch.bool, device=keys.device)
        nearness = (2 * scaled @ scaled.T - lengths).masked_fill(~allowed, -1e9)
        return masked_mean((nearness.softmax(1) * cost).sum(1), keep & allowed.any(1))

    def nearest(self, queries: Float[Tensor, "rows key"], count: int) -> Int[Tensor, "rows count"]:
        """Places of the nearest examples, nearest first. NaN in a query is left out of its distances."""
        keys = self.keys[: self.size].float()
        scale = self._scale(keys)
        table = torch.cat([keys * scale, (keys * scale).square()], 1)
        asked = torch.cat([2 * (queries * scale).nan_to_num(), -queries.isfinite().float()], 1)
        parts = asked.split(max(_AT_ONCE // len(keys), 1))
        return torch.cat([(part @ table.T).topk(min(count, len(keys))).indices for part in parts])

    def _scale(self, keys: Tensor) -> Tensor:
        return (self.log_weights.exp() * 4 / keys.shape[1]).sqrt() / (keys.std(0, correction=0) + 0.02)


def _from_all(rows: Tensor) -> Tensor:
    if not (distributed.is_available() and distributed.is_initialized()):
        return rows
    parts = [torch.empty_like(rows) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, rows.contiguous())
    return torch.cat(parts)
