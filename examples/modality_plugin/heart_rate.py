"""An example encoder. The entry point in pyproject.toml makes it `kinelm.encoders.HeartRateEncoder`."""

import torch
from torch import nn

from kinelm.encoders import Encoder


class HeartRateEncoder(Encoder):
    """One embedding for each reading of the pulse.

    The command line needs the type annotations, and a saved model keeps the arguments.
    """

    def __init__(self, out_dim: int, hidden_dim: int = 32):
        super().__init__(out_dim)
        self.layers = nn.Sequential(nn.Linear(1, hidden_dim), nn.GELU(), nn.Linear(hidden_dim, out_dim))

    def forward(self, features, mask=None):
        # (batch, readings, 1) beats a minute -> (batch, readings, out_dim), (batch, readings)
        if mask is None:
            mask = torch.ones_like(features[..., 0], dtype=torch.bool)
        return self.layers((features - 90) / 30), mask
