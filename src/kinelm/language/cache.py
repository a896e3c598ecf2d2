"""The keys and values of rows being decoded: allocated once, and shared by rows that began alike.

A few rows of one prompt run abreast in one sequence, taking turns, and each row's mask hides the others'
positions. So their common beginning is stored once, and read once in each step.
"""

from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer

from kinelm.language import packing
from kinelm.language.causal_lm import CausalLM

#: The most rows in one sequence. Each also scores the keys of the others, so more would cost more than they save.
ABREAST = 8


class RowCache:
    """Runs rows onwards through a model, without gradients.

    Args:
        prompts: The first rows, for their shape. `advance` has yet to run them.
        answers: The most rows that a prompt will branch into.
        room: The most positions of an answer.
    """

    def __init__(self, model: CausalLM, prompts: Int[Tensor, "rows length"], answers: int, room: int) -> None:
        self.model, self.mask = model, prompts[:, :0].bool()
        self.abreast, self.most = 1, min(answers, ABREAST) if model.packs else 1
        capacity = prompts.shape[1] + self.most * room
        self.cache = Cache(layers=[_Layer(capacity) for _ in range(model.backbone.config.num_hidden_layers)])

    def advance(
        self, embeddings: Float[Tensor, "rows new width"], real: Bool[Tensor, "rows new"]
    ) -> Float[Tensor, "rows new width"]:
        """The hidden states of each row's next positions."""
        rows, new = real.shape
        turns = packing.places(rows, new, self.abreast, real.device)
        added = real.new_zeros(rows, self.abreast * new).scatter_(1, turns, real)
        self.mask = torch.cat([self.mask, added], 1)
        together = embeddings.reshape(rows // self.abreast, self.abreast * new, -1)
        return self.model(together, self.mask, self.cache).reshape(rows, new, -1)

    def select(self, rows: Int[Tensor, " kept"]) -> None:
        """Go on with these rows, of which any may come several times."""
        before, sequences = len(self.mask) // self.abreast, rows // self.abreast
        runs = sequences.unique_consecutive(return_counts=True)[1].tolist()
        self.abreast = max(n for n in range(1, self.most + 1) if all(run % n == 0 for run in runs))
        self.mask, sequences = self.mask[rows], sequences[:: self.abreast]
        if sequences.tolist() != list(range(before)):
            self.cache.batch_select_indices(sequences)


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
