"""The work that `speed.py` times. Inputs are generated, and only the backbone's weights are trained ones."""

import copy
import tempfile
from dataclasses import replace

import psutil
import torch
from lightning.pytorch.utilities import move_data_to_device
from speed_stock import Stock

from kinelm import saving
from kinelm.data import WindowData
from kinelm.data.generated import generate_corpus
from kinelm.data.inputs import SPATIAL_FIELDS, spatial_values
from kinelm.encoders import CLIPVideoProjector, SceneQFormer, ThreePointMLP
from kinelm.language import CausalLM
from kinelm.language.decoding import Answers
from kinelm.language.fields import Text
from kinelm.metrics import MotionTextEvaluator
from kinelm.metrics.functional.text import bleu_counts
from kinelm.models import MotionLM, readout
from kinelm.records import Spatial
from kinelm.records.windows import Batch, repeat
from kinelm.rewards import FormatReward, MatchingReward, MotionReward, Rollouts, TextReward
from kinelm.tokenizers import PQVAE
from kinelm.training import GRPO

VOXELS, CHANNELS, POSITION_CHANNELS, WORDS, MODES, GROUP = 10_000, 1408, 64, 24, 3, 6
PROMPT, ANSWER = 189, 135


def words(count):
    return " walk" * count


def task():
    """189 prompt positions, of which 73 are the instruction. 135 answer tokens, of which 29 are spatial."""
    answer = [words(1)]
    for name in SPATIAL_FIELDS:
        options = {"state": ["clear", "blocked"], "clearance": ["low", "mid", "high"]}
        answer += [
            words(3),
            {"choice": name, "options": options.get(name.split("_")[1], ["front", "left", "right", "back"])},
        ]
    answer += ["<past>", {"motion": "past_motion"}, "<future>", {"motion": "future_motion", "sampled": True}]
    for name in ("past_text", "future_text"):
        answer += [f"<{name}>", {"text": name, "max_tokens": WORDS}]
    return {
        "prompt": f"{words(73)}{{scene}}{words(10)}{{video}}{words(8)}{{tracking}}{words(4)}",
        "answer": answer,
    }


def build(backbone, tiny):
    torch.manual_seed(0)
    tokenizer = PQVAE(**{"width": 16, "codes": 32} if tiny else {})
    tokenizer(torch.randn(4, 52, 279))
    sizes = {"width": 16, "layers": 2, "heads": 2} if tiny else {}
    encoders = {
        "scene": lambda width: SceneQFormer(
            width, CHANNELS - POSITION_CHANNELS, position_dim=POSITION_CHANNELS, **sizes
        ),
        "video": lambda width: CLIPVideoProjector(width, CHANNELS, hidden_dim=width),
        "tracking": lambda width: ThreePointMLP(width, egocentric=False),
    }
    model = MotionLM(CausalLM(backbone), tokenizer, encoders, {"motion": task()}, top_k=50)
    # Neither side may end a sentence early, so both write the same number of tokens.
    for field in model.tasks[0].fields:
        if isinstance(field, Text):
            no_end = field.legal(0)
            field.legal = lambda step, legal=no_end: legal
    return model


def windows(rows, voxels):
    with tempfile.TemporaryDirectory() as folder:
        generate_corpus(folder, clips=1)
        batch = WindowData(folder, batch_size=rows, stride=0.04).batches("train")[0]
    for name, count, width in (("scene", voxels, CHANNELS - POSITION_CHANNELS), ("video", 10, CHANNELS)):
        batch.inputs[name] = {
            "features": torch.randn(rows, count, width),
            "mask": torch.ones(rows, count).bool(),
        }
    batch.inputs["scene"]["positions"] = torch.rand(rows, voxels, 3) * 8 - 4
    batch.values |= spatial_values([Spatial(("low", "mid", "high"), (True, False, False), "right")] * rows)
    batch.values |= {name: [words(WORDS + 5)] * rows for name in ("past_text", "future_text")}
    return batch


class Work:
    """One side of one case. `run` does the work once, and returns the prompt's and the answer's length."""

    def __init__(self, case, side, backbone, device, bf16, tiny):
        self.case, self.device, self.bf16, self.voxels = case, device, bf16, 100 if tiny else VOXELS
        self.model = build(backbone, tiny).to(device).train(case == "train")
        self.stock = None if side == "ours" else Stock(self.model, pad_to=480 if side == "authors" else None)
        # Without the memory for a batch of eight, both sides accumulate over halves, and longer rows over quarters.
        roomy = device.type == "cuda" or psutil.virtual_memory().total > 48e9
        self.pieces = 1 if roomy else 4 if side == "authors" else 2
        self.batch = self.windows(8 // self.pieces if case == "train" else 1, self.voxels)
        if case == "grpo":
            # The first call imports NLTK, which is no part of a step on either side.
            bleu_counts("walk", ["walk"])
            with tempfile.TemporaryDirectory() as folder:
                saving.save(MotionTextEvaluator(), folder)
                self.rewards = [
                    MotionReward(),
                    TextReward(),
                    MatchingReward(folder).to(device),
                    FormatReward(),
                ]
            self.trainer = (
                copy.deepcopy(self.stock).requires_grad_(False)
                if self.stock
                else GRPO(self.model, self.rewards)
            )
        trainable = [p for p in (self.stock or self.model).parameters() if p.requires_grad]
        self.optimizer = torch.optim.AdamW(trainable, 1e-6, fused=True)

    def windows(self, rows, voxels):
        return move_data_to_device(windows(rows, voxels), self.device)

    def autocast(self):
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def run(self, warm_up=False):
        """A warm-up on the CPU is one small pass, which touches every weight and allocates the optimiser's state."""
        if warm_up:
            with torch.set_grad_enabled(self.case != "generate"):
                self.train(self.windows(1, 100), 1)
            return None
        if self.case == "train":
            return self.train(self.batch, self.pieces)
        return getattr(self, self.case)(self.batch)

    def train(self, batch, pieces):
        for _ in range(pieces):
            with self.autocast():
                loss = self.stock.loss(batch) if self.stock else self.model(batch)["loss"]
            if loss.requires_grad:
                (loss / pieces).backward()
        self.step()
        return self.lengths(batch)

    @torch.no_grad()
    def generate(self, batch):
        with self.autocast():
            if not self.stock:
                self.model.decode_windows(Batch(batch.inputs), [0], MODES).outputs()
                return self.lengths(batch)
            tokens = self.stock.sample(batch, MODES, ANSWER, top_k=50)
            readout.rollouts_of(self.model, batch, self.parsed(tokens)).outputs()
        return PROMPT, tokens.shape[1]

    def grpo(self, batch):
        if not self.stock:
            with self.autocast():
                experience = self.trainer.experience(batch)[0]
                loss = self.trainer(experience)["loss"]
            loss.backward()
            self.step()
            return PROMPT, int((experience.answers.tokens >= 0).sum(1).min())
        with self.autocast(), torch.no_grad():
            tokens = self.stock.sample(batch, GROUP, ANSWER, top_k=0)
            outputs = readout.rollouts_of(self.model, batch, self.parsed(tokens)).outputs()
        rollouts = Rollouts.of(outputs, repeat(batch.truth, GROUP), tokens.new_zeros(GROUP))
        total = sum(reward.weight * reward(rollouts) for reward in self.rewards)
        advantages = (total - total.mean()) / (total.std() + 1e-8)
        pieces = max(self.pieces // 2, 1)
        for rows, advantage in zip(tokens.chunk(pieces), advantages[:, None].chunk(pieces), strict=True):
            with self.autocast(), torch.no_grad():
                reference = self.trainer.log_probs(batch, rows)
            with self.autocast():
                log_probs = self.stock.log_probs(batch, rows)
            ratio, gap = (log_probs - log_probs.detach()).exp(), reference - log_probs
            gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
            ((0.001 * (gap.exp() - gap - 1) - gain).mean() / pieces).backward()
        self.step()
        return PROMPT, tokens.shape[1]

    def step(self):
        self.optimizer.step()
        self.optimizer.zero_grad()

    def lengths(self, batch):
        task = self.model.tasks[0]
        fixed = sum(len(piece) for piece in task.prompt if isinstance(piece, list))
        slots = 32 + sum(batch.inputs[name]["mask"].shape[1] for name in ("video", "tracking"))
        return fixed + slots, task.longest_answer

    def parsed(self, tokens):
        """Free samples read as if they were well formed, so that the baseline decodes as much as we do."""
        codes = (tokens[:, :52] % self.model.tokenizer.code_vectors.shape[1]).view(-1, 2, 13, 2)
        text = self.model.language_model.text_tokenizer.decode_batch
        values = {"past_motion": codes[:, 0].tolist(), "future_motion": codes[:, 1].tolist()}
        values |= {
            "past_text": text(tokens[:, -2 * WORDS : -WORDS].tolist()),
            "future_text": text(tokens[:, -WORDS:].tolist()),
        }
        answers = Answers(tokens.new_zeros(len(tokens)), tokens, tokens.float())
        return replace(answers, values=values, broken=[0] * len(tokens))
