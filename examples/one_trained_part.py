"""Loads the bundled model's motion tokenizer alone, and sends a generated walk through it and back.

`kinelm.load(FOLDER_OR_CHECKPOINT, part=...)` does the same for a model of yours. Other parts are
"language_model", "refiner", "encoders.tracking" and "encoders.scene".
"""

import numpy as np
import torch

import kinelm
from kinelm.data.generated import generate
from kinelm.geometry import pose_features
from kinelm.geometry.kinematics import forward_kinematics
from kinelm.geometry.rotations import from_quaternions, heading

tokenizer = kinelm.load(part="tokenizer")

motion = generate([("walk", 6)])[0].sample(np.arange(52) / 10)  # or kinelm.read_bvh(...); 10 fps
root, quaternions, offsets = (
    torch.tensor(array, dtype=torch.float32) for array in (motion.root, motion.rotations, motion.offsets)
)
rotations = from_quaternions(quaternions)
with torch.no_grad():
    codes = tokenizer.encode(pose_features.encode(root, rotations)[None])  # (1, 13, codebooks) integers
    features = tokenizer.decode(codes)[0]

# Features hold no position or heading, so the first frame's are given back.
joints = forward_kinematics(
    *pose_features.decode(features, root[0], heading(rotations[0, 0])), offsets
).numpy()
difference = joints - motion.joints
error_mm = 1000 * np.linalg.norm(difference - difference[:, :1], axis=-1).mean()
print(
    f"{len(joints)} frames became {codes.numel()} codes, and came back within {error_mm:.0f} mm (pelvis aligned)."
)
