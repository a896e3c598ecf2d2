"""Trains the PQ-VAE inside a model of your own, in a plain PyTorch loop, beside a classifier of its codes.

The motion is generated, so this runs anywhere in a few seconds.
"""

import numpy as np
import torch
from torch import nn

from kinelm.data.generated import generate
from kinelm.geometry import pose_features
from kinelm.geometry.rotations import from_quaternions
from kinelm.tokenizers import PQVAE

ACTIVITIES = ["stand", "walk", "jump", "wave"]


class CodeClassifier(nn.Module):
    def __init__(self, codes=16):
        super().__init__()
        self.tokenizer = PQVAE(codes=codes, codebooks=2, latent_dim=16, width=32, depth=1)
        self.votes = nn.EmbeddingBag(2 * codes, len(ACTIVITIES))
        self.register_buffer("first", torch.tensor([0, codes]))

    def forward(self, features):
        result = self.tokenizer(features)  # codes (batch, time / 4, 2), rebuilt features, loss and errors
        return self.votes((result["codes"] + self.first).flatten(1)), result


def features_of(motion):
    """(frames, 279) at 10 fps. With your own data, `kinelm.read_bvh` gives the motion."""
    motion = motion.sample(np.arange(32) / 10)  # a multiple of four frames
    rotations = from_quaternions(torch.tensor(motion.rotations, dtype=torch.float32))
    return pose_features.encode(torch.tensor(motion.root, dtype=torch.float32), rotations)


torch.manual_seed(0)
features = torch.stack([features_of(generate([(name, 4)])[0]) for name in ACTIVITIES])
labels = torch.arange(len(ACTIVITIES))
model = CodeClassifier()
optimizer = torch.optim.Adam(
    [{"params": model.tokenizer.parameters()}, {"params": model.votes.parameters(), "lr": 0.1}], 3e-3
)
errors = []
for _ in range(150):
    optimizer.zero_grad()
    logits, result = model(features)
    (result["loss"] + nn.functional.cross_entropy(logits, labels)).backward()
    optimizer.step()
    errors.append(result["pelvis_aligned_mm"].item())

accuracy = (model.eval()(features)[0].argmax(1) == labels).float().mean().item()
print(f"Joint error fell from {errors[0]:.0f} to {errors[-1]:.0f} mm. Training accuracy: {accuracy:.0%}")
