"""Puts all of KineLM's encoders into one model of your own, which reads them together and points somewhere.

Each takes its width first, and gives embeddings (batch, tokens, width) with a mask (batch, tokens). None needs
a Trainer, a configuration or a download. The inputs here are random: they only show the shapes.
"""

import torch
from torch import nn

from kinelm.encoders import (
    CLIPVideoProjector,
    CrossTalker,
    GroupEncoder,
    HumanEncoder,
    NeighbourEncoder,
    PointDecoder,
    PointEncoder,
    SceneQFormer,
    ThreePointMLP,
)


class Fusion(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.encoders = nn.ModuleDict(
            {
                "tracking": ThreePointMLP(width, stride=2),
                "scene": SceneQFormer(width, queries=4, width=32, layers=1, heads=2),
                "video": CLIPVideoProjector(width, feature_dim=512),
                "path": PointEncoder(width),
                "neighbours": NeighbourEncoder(width),
                "group": GroupEncoder(width, human=HumanEncoder(32, layout="body13")),
                "people": CrossTalker(width, human=HumanEncoder(32, layout="coco17", dimensions=2)),
            }
        )
        self.mixer = nn.TransformerEncoderLayer(width, nhead=2, dim_feedforward=64, batch_first=True)
        self.head = PointDecoder(width)

    def forward(self, inputs):
        embeddings, masks = zip(
            *(self.encoders[name](**given) for name, given in inputs.items()), strict=True
        )
        mask = torch.cat(masks, 1)
        mixed = self.mixer(torch.cat(embeddings, 1), src_key_padding_mask=~mask)
        return self.head((mixed * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).point


torch.manual_seed(0)
inputs = {
    # 5 s at 10 fps, from kinelm.data.inputs.tracking_input.
    "tracking": {"features": torch.randn(2, 50, 54)},
    # Metres from the wearer. The second row has only 120 points, and the rest is padding.
    "scene": {"positions": torch.randn(2, 200, 3), "mask": torch.arange(200) < torch.tensor([[200], [120]])},
    # One row a frame, from kinelm.data.image_features.video_features.
    "video": {"features": torch.randn(2, 10, 512)},
    # Metres on the ground.
    "path": {"points": torch.randn(2, 8, 2)},
    # The last three positions of five other walkers, and of this one.
    "neighbours": {"points": torch.randn(2, 5, 3, 2), "own": torch.randn(2, 3, 2)},
    # (batch, people, time, keypoints, dimensions), in 3D and in an image.
    "group": {"keypoints": torch.randn(2, 3, 16, 13, 3)},
    "people": {"keypoints": torch.randn(2, 3, 16, 17, 2)},
}
model = Fusion()
points = model(inputs)
points.square().mean().backward()
for name, given in inputs.items():
    print(f"{name:12}{type(model.encoders[name]).__name__:20}{tuple(model.encoders[name](**given)[0].shape)}")
