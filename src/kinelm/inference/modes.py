"""Picks a few futures from many samples, so that together they cover what may happen."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from kinelm.geometry.skeleton import COMMON

#: A sample that spends a tenth of its frames in furniture counts e^-3 as much as a clear one.
_AVOIDANCE = 30.0


def choose(
    joints: Float[Tensor, "samples time 23 3"], colliding: Float[Tensor, " samples"], modes: int
) -> tuple[Int[Tensor, " modes"], Float[Tensor, " modes"]]:
    """The samples nearest to all others (k-medoids), likeliest first, and the share that each stands for.

    Args:
        colliding: The share of each sample's frames that pass through the scene. Such samples count
            for less, and are chosen only when there are too few others.
    """
    points = joints[:, ::4, COMMON]
    distance = (points[:, None] - points[None]).norm(dim=-1).mean((2, 3))
    weight = (-_AVOIDANCE * colliding).softmax(0)
    penalty = 100 * (colliding - colliding.sort().values[modes - 1]).clamp_min(0)

    def best_beside(others: list[int]) -> int:
        covered = distance[others].amin(0) if others else torch.full_like(weight, torch.inf)
        cost = distance.minimum(covered) @ weight + penalty
        cost[others] = torch.inf
        return int(cost.argmin())

    chosen: list[int] = []
    for _ in range(modes):
        chosen.append(best_beside(chosen))
    for _ in range(2 * modes):
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    shares = weight.new_zeros(modes).index_add(0, distance[chosen].argmin(0), weight)
    shares, order = shares.sort(descending=True, stable=True)
    return torch.tensor(chosen, device=order.device)[order], shares
