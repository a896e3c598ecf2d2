"""The baseline: the same model with the same weights, written plainly with stock transformers."""

import copy
import re

import torch
from torch import nn
from torch.nn import functional
from transformers import Blip2QFormerConfig, Blip2QFormerModel, GPT2LMHeadModel

from kinelm.language.fields import Codes

_BLIP_NAMES = {
    r"^norm": "layernorm",
    r"^layers": "encoder.layer",
    r"\.cross\.": ".crossattention.",
    r"\.(query|key|value)": r".attention.\1",
    r"(\d)\.output": r"\1.output_query",
    r"\.expand": ".intermediate_query.dense",
    r"\.norm": ".LayerNorm",
}


def _blip_name(name):
    for ours, theirs in _BLIP_NAMES.items():
        name = re.sub(ours, theirs, name)
    return name


class Stock(nn.Module):
    """Takes the weights over from a composite, whose own backbone and Q-Former are then released."""

    def __init__(self, model, pad_to=None):
        super().__init__()
        language, scene = model.language_model, model.encoders["scene"]
        config = copy.deepcopy(language.backbone.config)
        config.vocab_size, config._attn_implementation = language.size, "sdpa"
        weights = language.backbone.state_dict()
        linears = [
            name for name, module in language.backbone.named_modules() if isinstance(module, nn.Linear)
        ]
        weights |= {f"{name}.weight": weights[f"{name}.weight"].T for name in linears}
        weights["wte.weight"] = torch.cat([weights["wte.weight"], language.added.detach()])
        with torch.device("meta"):
            self.language = GPT2LMHeadModel(config)
        self.language.transformer.load_state_dict(
            {k: v.contiguous().clone() for k, v in weights.items()}, assign=True
        )
        self.language.lm_head.weight = self.language.transformer.wte.weight
        assert self.language.config._attn_implementation == "sdpa"

        width, cross = scene.queries.shape[1], scene.layers[0].cross
        sizes = {
            "hidden_size": width,
            "intermediate_size": 4 * width,
            "encoder_hidden_size": cross.key.in_features,
        }
        depth = {"num_hidden_layers": len(scene.layers), "num_attention_heads": cross.heads}
        self.qformer = Blip2QFormerModel(Blip2QFormerConfig(**sizes, **depth, attn_implementation="sdpa"))
        shared = {_blip_name(n): p for n, p in scene.named_parameters() if n.startswith(("layers", "norm"))}
        assert all(
            key.endswith("key.bias")
            for key in self.qformer.load_state_dict(shared, strict=False).missing_keys
        )
        self.queries, self.voxels, self.projection = scene.queries, scene.voxels, scene.projection
        self.video, self.tracking, self.tokenizer = (
            model.encoders["video"],
            model.encoders["tracking"],
            model.tokenizer,
        )
        self.pad_to, self.task = pad_to, lambda: model.tasks[0]
        del language.backbone, scene.layers
        self.to(self.queries.device).train(model.training).tokenizer.eval()

    def prompt(self, batch):
        scene = batch.inputs["scene"]
        # The paper's positions are fixed sinusoids, so the baseline pays for no gradient through the voxels.
        with torch.no_grad():
            features = functional.rms_norm(scene["features"], scene["features"].shape[-1:], eps=1e-8)
            voxels = torch.cat([self.voxels(scene["positions"]), features], -1)
        states = self.qformer(
            self.queries.expand(len(voxels), -1, -1), encoder_hidden_states=voxels
        ).last_hidden_state
        slots = {"scene": self.projection(states)}
        slots |= {name: getattr(self, name)(**batch.inputs[name])[0] for name in ("video", "tracking")}
        pieces = [
            self.embed([piece] * len(voxels)) if isinstance(piece, list) else slots[piece.name]
            for piece in self.task().prompt
        ]
        return torch.cat(pieces, 1)

    def embed(self, ids):
        return self.language.get_input_embeddings()(
            torch.as_tensor(ids, dtype=torch.long, device=self.queries.device)
        )

    def padded(self, embeddings):
        spare = (self.pad_to or embeddings.shape[1]) - embeddings.shape[1]
        mask = functional.pad(embeddings.new_ones(embeddings.shape[:2], dtype=torch.long), (spare, 0))
        return {"inputs_embeds": functional.pad(embeddings, (0, 0, spare, 0)), "attention_mask": mask}

    def loss(self, batch):
        rows = [[] for _ in range(len(batch))]
        for field in self.task().fields:
            values = batch.values[field.name]
            if isinstance(field, Codes):
                with torch.no_grad():
                    values = self.tokenizer.encode(values["features"]).tolist()
            rows = [row + field.lead + field.encode(value) for row, value in zip(rows, values, strict=True)]
        answers = torch.tensor(rows, device=self.queries.device)
        inputs = self.padded(torch.cat([self.prompt(batch), self.embed(answers)], 1))
        labels = functional.pad(
            answers, (inputs["attention_mask"].shape[1] - answers.shape[1], 0), value=-100
        )
        return self.language(**inputs, labels=labels, use_cache=False).loss

    def sample(self, batch, rows, tokens, top_k):
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": 0}
        return self.language.generate(
            **self.padded(self.prompt(batch)),
            do_sample=True,
            top_k=top_k,
            num_return_sequences=rows,
            **lengths,
        )

    def log_probs(self, batch, tokens):
        embeddings = torch.cat([self.prompt(batch).expand(len(tokens), -1, -1), self.embed(tokens)], 1)
        logits = self.language(
            **self.padded(embeddings), use_cache=False, logits_to_keep=tokens.shape[1] + 1
        ).logits
        return -functional.cross_entropy(
            logits[:, :-1].flatten(0, 1).float(), tokens.flatten(), reduction="none"
        ).view_as(tokens)
