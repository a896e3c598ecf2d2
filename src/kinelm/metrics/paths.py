"""Errors of forecast paths, in metres."""

import torch
from jaxtyping import Float
from torch import Tensor

from kinelm.metrics.base import Columns, WindowMetric, counts

#: The forecasts that are scored: the best single guess, the best of all futures, one with a goal, and the baseline.
KINDS = ("one", "best", "goal", "constant_velocity")


def displacement(
    futures: Float[Tensor, "batch modes steps 2"], truth: Float[Tensor, "batch steps 2"]
) -> tuple[Float[Tensor, " batch"], Float[Tensor, " batch"]]:
    """ADE and FDE: the mean and the final distance. Each is the least over the modes, taken on its own."""
    distance = (futures - truth[:, None]).norm(dim=-1)
    return distance.mean(-1).amin(1), distance[..., -1].amin(1)


def constant_velocity(history: Float[Tensor, "batch time 2"], steps: int) -> Float[Tensor, "batch 1 steps 2"]:
    """The last step, repeated."""
    last, count = history[:, None, -1:], torch.arange(1, steps + 1, device=history.device)
    return last + (last - history[:, None, -2:-1]) * count[:, None]


class PathError(WindowMetric):
    """Means over the windows given to `update`: `<kind>_ade`, `<kind>_fde`, `futures`, and `followed`, the share
    of answers with exactly the points asked for."""

    def __init__(self) -> None:
        names = [f"{kind}_{error}" for kind in KINDS for error in ("ade", "fde")]
        super().__init__("paths", dict.fromkeys([*names, "futures", "followed"], 1))

    def update(self, ids: Tensor, values: Columns) -> None:  # type: ignore[override]
        self.add(ids, values)

    def summarise(self, table: Columns) -> dict[str, float]:
        return super().summarise(table) | counts(table, windows="one_ade")
