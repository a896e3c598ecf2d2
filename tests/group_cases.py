"""Small groups, and small untrained models that read them."""

import numpy as np
import torch

from kinelm.data.generated import generate
from kinelm.encoders import GroupEncoder, HumanEncoder
from kinelm.language import CausalLM
from kinelm.models import MotionLM
from kinelm.records.group import Group
from kinelm.records.keypoints import LAYOUTS

TASKS = {
    "question": {"prompt": "{group}{question:text}<answer>", "answer": [{"text": "answer", "max_tokens": 3}]}
}
BACKBONE = {"model_type": "gpt2", "n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.3}


def walkers(people=3, seconds=2.0, seed=0):
    """Generated walkers at 30 fps, each at a place of their own."""
    motion, _ = generate([("walk", seconds)])
    places = np.random.default_rng(seed).uniform(-4, 4, (people, 1, 1, 3)) * (1, 1, 0)
    names = tuple(f"P{number + 1}" for number in range(people))
    return Group(motion.time, motion.joints + places, LAYOUTS["kinelm"], names)


def group_model(encoder=GroupEncoder, human=None, **settings):
    torch.manual_seed(0)
    part = encoder(16, HumanEncoder(16, **human or {}), frames=3, **settings)
    return MotionLM(CausalLM(config=BACKBONE), encoders={"group": part}, tasks=TASKS).eval()
