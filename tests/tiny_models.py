"""Small untrained models, and batches for them."""

import torch

from kinelm.data import WindowData
from kinelm.data.scenes import SceneView
from kinelm.encoders import SceneQFormer, ThreePointMLP
from kinelm.language import CausalLM
from kinelm.language.text import learn_tokenizer
from kinelm.models import MotionLM, Refiner
from kinelm.tokenizers import PQVAE

BACKBONES = {
    "gpt2": {"model_type": "gpt2", "n_embd": 32, "n_layer": 2, "n_head": 2, "initializer_range": 0.2}
    | dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0),
    "qwen2": {
        "model_type": "qwen2",
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": 0.2,
        "tie_word_embeddings": False,
    },
}
VIEW = SceneView(max_voxels=48, radius=3.0)
TASK = {
    "prompt": "Track this person and forecast. <scene>{scene} Points: {tracking}",
    "answer": [
        " Front:",
        {"choice": "front_clearance", "options": ["low", "mid", "high"], "needs": "scene"},
        "<past>",
        {"motion": "past_motion"},
        "<future>",
        {"motion": "future_motion", "sampled": True},
        "<narration>",
        {"text": "past_text", "max_tokens": 6},
        " Then:",
        {"text": "future_text", "max_tokens": 6},
        "<end>",
    ],
}


def tokenizer(seed=0):
    torch.manual_seed(seed)
    model = PQVAE(codes=16, latent_dim=8, width=16, depth=1)
    model(torch.randn(4, 52, 279))
    return model.eval()


def save_backbone(backbone, folder):
    """A random stock model, saved as a pretrained one is."""
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    stock = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(**BACKBONES[backbone], vocab_size=300)
    ).eval()
    stock.save_pretrained(folder)
    PreTrainedTokenizerFast(
        tokenizer_object=learn_tokenizer(None, 257), eos_token="<|endoftext|>"
    ).save_pretrained(folder)
    return stock


def composite(backbone="qwen2", refiner=False, language=None, **settings):
    parts = {
        "tokenizer": tokenizer(),
        "language_model": CausalLM(config=BACKBONES[backbone], **language or {}),
        "encoders": {
            "tracking": lambda width: ThreePointMLP(width, stride=4),
            "scene": lambda width: SceneQFormer(width, queries=2, width=8, layers=1, heads=2, dropout=0.0),
        },
        "tasks": {"motion": TASK},
        "scene_view": VIEW,
        "refiner": Refiner(16, (1, 2)) if refiner else None,
    }
    return MotionLM(**parts | settings).eval()


def mixed_batch(corpus, size=6, number=0):
    """Training windows: with and without scene, text, a whole past and a whole future."""
    data = WindowData(corpus, batch_size=size, seed=0)
    data.scene_view = VIEW
    return data.batches("train", training=True)[number]


def one_row(batch, row):
    from kinelm.records.windows import Batch

    def pick(value):
        return (
            {key: pick(item) for key, item in value.items()}
            if isinstance(value, dict)
            else value[row : row + 1]
        )

    return Batch(pick(batch.inputs), pick(batch.values))
