"""A key and value cache that is allocated once."""

from typing import Any

from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer


class _Layer(DynamicLayer):
    """Writes in place, and shows attention only the part that is filled."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity, self.length = capacity, 0
        self.stores: list[Tensor] = []

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        if not self.stores:
            self.stores = [self._allocate(new, len(new)) for new in (keys, values)]
            self.is_initialized = True
        start, self.length = self.length, self.length + keys.shape[2]
        for store, new in zip(self.stores, (keys, values), strict=True):
            store[:, :, start : self.length] = new
        return self.stores[0][:, :, : self.length], self.stores[1][:, :, : self.length]

    def get_seq_length(self) -> int:
        return self.length

    def batch_select_indices(self, indices: Tensor) -> None:
        for index, old in enumerate(self.stores):
            self.stores[index] = self._allocate(old, len(indices))
            self.stores[index][:, :, : self.length] = old[indices, :, : self.length]

    def _allocate(self, like: Tensor, rows: int) -> Tensor:
        return like.new_empty(rows, like.shape[1], self.capacity, like.shape[3])


def preallocated(layers: int, capacity: int) -> Cache:
    """A cache for up to `capacity` positions. It carries no gradients."""
    return Cache(layers=[_Layer(capacity) for _ in range(layers)])
