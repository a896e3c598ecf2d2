"""Learns how each training performer carries their trunk and legs, so that a refiner need not.

Left to itself, a network recognises a performer and recalls their stance, then gives a new wearer that of whoever
moves most like them. Here each one's constant difference is added to its answer in training, and never afterwards.
"""

import zlib

import torch
from jaxtyping import Float
from torch import Tensor, nn

from kinelm.geometry.skeleton import ARMS, JOINTS

#: Performers are hashed to this many rows, and to as many again for other rigs. Those who meet in one share a stance.
_ROWS = 1024
#: Stances move this much faster than the network, and so explain a difference before it does.
_PACE = 3


class Stances(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(2 * _ROWS, 6 * JOINTS))

    def forward(self, performers: list[str], other_rig: list[bool]) -> Float[Tensor, "batch 138"]:
        """What to add to 6D rotations, as (6, joint). It averages zero over the main rigs' performers so far."""
        rows = [
            zlib.crc32(name.encode()) % _ROWS + _ROWS * other
            for name, other in zip(performers, other_rig, strict=True)
        ]
        main = self.table[:_ROWS]
        met = main.detach().any(1, keepdim=True)
        stances = _PACE * (self.table[rows] - (main * met).sum(0) / met.sum().clamp_min(1))
        # The wrists show how the arms are held.
        kept = stances.new_ones(6, JOINTS)
        kept[:, ARMS] = 0
        return stances * kept.flatten()
