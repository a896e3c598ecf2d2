"""The base of every metric: a table with one row of numbers per window."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from kinelm.records.windows import Outputs, Truth

Columns = dict[str, Tensor]


class WindowMetric(Metric):
    """A metric whose value does not depend on batches, their order, or the number of processes.

    A subclass names its columns and fills them in `measure`. NaN, or a column that is left out, means
    that the window does not count there. `compute` gathers the rows of all processes, keeps one per
    window and sorts them by id before it calls `summarise`.

    Args:
        prefix: Start of the keys that `compute` returns.
        columns: The width of each column.
    """

    full_state_update = False
    is_differentiable = False
    row_ids: list[Tensor]
    rows: list[Tensor]

    def __init__(self, prefix: str, columns: Mapping[str, int]) -> None:
        # A cached value on one process would leave the others waiting in the gather.
        super().__init__(compute_with_cache=False)
        self.prefix, self.columns = prefix, dict(columns)
        self.add_state("row_ids", [], dist_reduce_fx="cat")
        self.add_state("rows", [], dist_reduce_fx="cat")
        self.reset()

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        """(batch,) or (batch, width) values by column."""
        raise NotImplementedError

    def summarise(self, table: Columns) -> dict[str, float]:
        """The results, from every column. By default, the mean of each column that has values."""
        filled = {name: present(values) for name, values in table.items()}
        return {name: float(values.mean()) for name, values in filled.items() if len(values)}

    def update(self, outputs: Outputs, truth: Truth) -> None:
        with torch.autocast(truth.past_joints.device.type, enabled=False):
            self.add(truth.ids, self.measure(outputs, truth))

    def add(self, ids: Tensor, values: Columns, slot: int = 0) -> None:
        """Keep one row for each window. Rows in different slots of a window all count."""
        if not values:
            return
        blocks = [
            values[name].detach().reshape(len(ids), width).to(self.device, torch.float32)
            if name in values
            else torch.full((len(ids), width), torch.nan, dtype=torch.float32, device=self.device)
            for name, width in self.columns.items()
        ]
        self.row_ids.append(torch.stack([ids, torch.full_like(ids, slot)], 1).to(self.device, torch.int64))
        self.rows.append(torch.cat(blocks, 1))

    def compute(self) -> dict[str, float]:
        summary = self.summarise(self.table()[1])
        return {f"{self.prefix}/{name}": float(value) for name, value in summary.items()}

    def table(self) -> tuple[np.ndarray, Columns]:
        """Each row's window id, in order, and the columns. Outside `compute`, of this process alone."""
        # Of repeated windows the first is kept, which is never the one that a distributed sampler added.
        ids, first = np.unique(dim_zero_cat(self.row_ids).cpu().numpy(), axis=0, return_index=True)
        blocks = dim_zero_cat(self.rows).cpu()[first].double().split(list(self.columns.values()), 1)
        return ids[:, 0], {name: block.squeeze(1) for name, block in zip(self.columns, blocks, strict=True)}

    def reset(self) -> None:
        super().reset()
        # A process with nothing to add must still offer the gather the right type and width.
        self.row_ids.append(torch.empty(0, 2, dtype=torch.int64, device=self.device))
        self.rows.append(torch.empty(0, sum(self.columns.values()), dtype=torch.float32, device=self.device))


def known(column: Tensor) -> Tensor:
    """Which rows of a column have a value."""
    return ~(column if column.ndim == 1 else column[:, 0]).isnan()


def present(column: Tensor) -> Tensor:
    """The rows of a column that have a value."""
    return column[known(column)]


def counts(table: Columns, **columns: str) -> dict[str, float]:
    """Under each keyword, the number of windows that count in a column, unless none does."""
    return {key: count for key, name in columns.items() if (count := len(present(table[name])))}
