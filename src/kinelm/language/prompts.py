"""Rows of tokens and encoder outputs as embeddings."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding

from kinelm.errors import KineLMError
from kinelm.language.causal_lm import CausalLM
from kinelm.language.template import Slot, Task

PADDING = -1


class Prompts:
    """Fills prompts for a batch. Encoder outputs get ids past the vocabulary, so a row is a list of integers.

    Args:
        encoded: Embeddings and mask by slot name. A slot that is missing or masked stays empty.
        values: Per-row values by name, for text slots.
    """

    def __init__(
        self, language_model: CausalLM, encoded: dict[str, tuple[Tensor, Tensor]], values: dict[str, Any]
    ) -> None:
        self.model, self.values = language_model, values
        self.ids: dict[str, list[list[int]]] = {}
        first = language_model.size
        for name, (_, mask) in encoded.items():
            self.ids[name] = []
            for row in mask.tolist():
                self.ids[name].append([first + index for index, real in enumerate(row) if real])
                first += len(row)
        tables = [
            embeddings.flatten(0, 1).to(language_model.added.dtype) for embeddings, _ in encoded.values()
        ]
        self.table = torch.cat(tables) if tables else None

    def add(self, embeddings: Float[Tensor, "count width"]) -> Int[Tensor, " count"]:
        """Ids for further embeddings, such as those of an answer's points."""
        earlier = [] if self.table is None else [self.table]
        self.table = torch.cat([*earlier, embeddings.to(self.model.added.dtype)])
        stop = self.model.size + len(self.table)
        return torch.arange(stop - len(embeddings), stop, device=embeddings.device)

    def has(self, name: str | None, row: int) -> bool:
        """Whether a row has this input. Every row has None."""
        return name is None or (name in self.ids and bool(self.ids[name][row]))

    def fills(self, task: Task, row: int) -> bool:
        """Whether a row has the text that a task's prompt asks for."""
        return all(s.name in self.values and self.values[s.name][row] for s in task.slots if s.is_text)

    def row(self, task: Task, row: int) -> list[int]:
        ids: list[int] = []
        for piece in task.prompt:
            if not isinstance(piece, Slot):
                ids += piece
            elif piece.is_text:
                ids += self.model.tokenize((self.values[piece.name][row] or "").strip())
            elif piece.name in self.ids:
                ids += self.ids[piece.name][row]
        return ids

    def padded(self, rows: list[list[int]], spare: int = 0) -> Int[Tensor, "rows length"]:
        """Rows as one tensor, padded on the right. `spare` more positions must fit the model."""
        length = max(map(len, rows))
        if length + spare > self.model.longest:
            raise KineLMError(
                f"Prompt and answer need {length + spare} positions, and the language model has "
                f"{self.model.longest}. Shorten the text, or raise max_position_embeddings."
            )
        return padded(rows, self.model.added.device)

    def embed(self, ids: Int[Tensor, "*shape"], scores_text: bool = False) -> Float[Tensor, "*shape width"]:
        encoded = ids >= self.model.size
        tokens = self.model.embed(ids.clamp_min(0) * ~encoded, scores_text)
        if self.table is None:
            return tokens
        return torch.where(
            encoded[..., None], embedding((ids - self.model.size) * encoded, self.table), tokens
        )


def padded(rows: list[list[int]], device: torch.device) -> Int[Tensor, "rows length"]:
    length = max(map(len, rows))
    return torch.tensor(
        [row + [PADDING] * (length - len(row)) for row in rows], dtype=torch.long, device=device
    )
