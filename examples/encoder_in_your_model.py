"""Puts KineLM's three-point encoder into a model of your own: a classifier of activities.

The recordings are generated, so this runs anywhere in a few seconds.
"""

import numpy as np
import torch
from torch import nn

from kinelm.data.generated import generate
from kinelm.data.inputs import tracking_input
from kinelm.encoders import ThreePointMLP

ACTIVITIES = ["stand", "walk", "jump", "wave"]


class ActivityClassifier(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.encoder = ThreePointMLP(out_dim=width)  # or, trained: kinelm.load(part="encoders.tracking")
        self.head = nn.Linear(width, len(ACTIVITIES))

    def forward(self, features, mask):
        embeddings, mask = self.encoder(features, mask=mask)  # (batch, tokens, width), (batch, tokens)
        return self.head((embeddings * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def examples(paces):
    """Encoder inputs and labels. With your own data, `kinelm.read_tracking` gives the trackings."""
    trackings = [generate([(name, 5)], pace)[0].three_points() for pace in paces for name in ACTIVITIES]
    positions, rotations = zip(*(tracking.sample(np.arange(50) / 10) for tracking in trackings), strict=True)
    inputs, _, _ = tracking_input(np.stack(positions), np.stack(rotations))
    return inputs, torch.arange(len(ACTIVITIES)).repeat(len(paces))


torch.manual_seed(0)
model = ActivityClassifier()
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
inputs, labels = examples(paces=[0.8, 1.0, 1.2])
for _ in range(100):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(**inputs), labels).backward()
    optimizer.step()

inputs, labels = examples(paces=[0.9, 1.1])
print(f"Accuracy at unseen paces: {(model(**inputs).argmax(1) == labels).float().mean():.0%}")
