"""A Hugging Face causal language model with room for tokens that are not text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch.nn.utils.rnn import pad_sequence

from kinelm.attention import bias_of
from kinelm.component import LossComponent
from kinelm.errors import KineLMError
from kinelm.language import packing
from kinelm.language.cross_entropy import linear_cross_entropy
from kinelm.language.linears import linear, tune
from kinelm.language.text import END, learn_tokenizer
from kinelm.records.windows import Batch
from kinelm.registry import register


@register("language_models")
class CausalLM(LossComponent):
    """Any attention-based causal backbone. Token ids below `text_size` are text, and the rest are added.

    Alone, `fit` trains it on a corpus's captions.

    Args:
        pretrained: Hub id or folder of a backbone and its text tokenizer.
        config: A Hugging Face configuration with its `model_type`, to train from scratch. Beside
            `pretrained`, settings that override the backbone's.
        text_corpus: From scratch, the corpus whose training text gives the text tokenizer.
        text_size: From scratch, the most text tokens to learn.
        lora_rank: Above zero, freeze the backbone and train LoRA adapters and the added tokens.
        gradient_checkpointing: Recompute activations in the backward pass, to save memory.
        text_tokenizer: The text tokenizer as JSON data. Saving fills in this and the next two.
        end_token: The text token that ends a sentence.
        blocks: Sizes of the blocks of added tokens, by name.
    """

    def __init__(
        self,
        pretrained: str | None = None,
        config: dict[str, Any] | None = None,
        text_corpus: str | None = None,
        text_size: int = 1024,
        lora_rank: int = 0,
        gradient_checkpointing: bool = False,
        learning_rate: float = 1e-4,
        text_tokenizer: dict[str, Any] | None = None,
        end_token: str = END,
        blocks: dict[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.learning_rate, self.blocks = learning_rate, dict(blocks or {})
        if pretrained:
            model, self.text_tokenizer, end_token = _pretrained(pretrained, config or {})
        else:
            self.text_tokenizer = (
                Tokenizer.from_str(json.dumps(text_tokenizer))
                if text_tokenizer
                else learn_tokenizer(text_corpus, text_size)
            )
            model = _from_scratch(config or {}, self.text_tokenizer.get_vocab_size())
        # A caption that spells out a special token stays text.
        self.text_tokenizer.encode_special_tokens = True
        self.text_size: int = self.text_tokenizer.get_vocab_size()
        if (end := self.text_tokenizer.token_to_id(end_token or "")) is None:
            raise KineLMError("language_model: the text tokenizer has no token that ends a text.")
        self.end: int = end
        self.backbone = model.base_model
        tune(self.backbone)
        self.packs = packing.enable(self.backbone)
        if pretrained:
            # Any tensor that still points into the mapped file would keep all of it in memory.
            for parameter in model.parameters():
                parameter.data = parameter.data.clone()
        head, table = model.get_output_embeddings(), model.get_input_embeddings()
        self.head = None if head.weight is table.weight else head
        self.width: int = table.embedding_dim
        self.added = nn.Parameter(torch.zeros(sum(self.blocks.values()), self.width))
        if lora_rank:
            from peft import LoraConfig, inject_adapter_in_model

            model.requires_grad_(False)
            adapters = LoraConfig(r=lora_rank, lora_alpha=2 * lora_rank, target_modules="all-linear")
            inject_adapter_in_model(adapters, self.backbone)
        if gradient_checkpointing:
            self.backbone.gradient_checkpointing_enable({"use_reentrant": False})
        self.train()

    def arguments(self) -> dict[str, Any]:
        config = json.loads(self.backbone.config.to_json_string(use_diff=False))
        return super().arguments() | {
            "pretrained": None,
            "config": {key: value for key, value in config.items() if not key.startswith("_")},
            "text_corpus": None,
            "text_tokenizer": json.loads(self.text_tokenizer.to_str()),
            "end_token": self.text_tokenizer.id_to_token(self.end),
            "blocks": self.blocks,
        }

    @property
    def size(self) -> int:
        """Number of tokens, text and added."""
        return self.text_size + len(self.added)

    @property
    def longest(self) -> int:
        """The most positions that a sequence may have."""
        limits = (
            getattr(self.backbone.config, key, None) for key in ("max_position_embeddings", "sliding_window")
        )
        return min((limit for limit in limits if limit), default=2**20)

    @property
    def checkpoints(self) -> bool:
        """Whether the backward pass recomputes activations, which a backbone's own configuration may ask for."""
        return any(getattr(module, "gradient_checkpointing", False) for module in self.backbone.modules())

    def tokenize(self, text: str) -> list[int]:
        return self.text_tokenizer.encode(text, add_special_tokens=False).ids

    def reserve(self, name: str, size: int = 1, meaning: Float[Tensor, "size any"] | None = None) -> int:
        """The first id of a block of added tokens, which is made if it is new.

        New tokens with a similar `meaning` start with similar embeddings.
        """
        if name not in self.blocks:
            table = self.backbone.get_input_embeddings().weight.detach()[: self.text_size]
            fresh = torch.randn(size, self.width)
            if meaning is not None:
                projected = (meaning - meaning.mean(0)).cpu() @ torch.randn(meaning.shape[1], self.width)
                fresh = 0.3 * fresh + projected / projected.std().clamp_min(1e-6)
            fresh = table.mean(0) + fresh.to(table) * table[:4096].std(0).mean() / 2
            self.added = nn.Parameter(torch.cat([self.added.detach(), fresh]))
            self.blocks[name] = size
        if self.blocks[name] != size:
            raise KineLMError(
                f"language_model has {self.blocks[name]} tokens for {name}, but {size} are needed."
            )
        return self.text_size + sum(list(self.blocks.values())[: list(self.blocks).index(name)])

    def embed(self, ids: Int[Tensor, "*shape"], scores_text: bool = False) -> Float[Tensor, "*shape width"]:
        """`scores_text` promises that the loss also depends on the logits of text.

        A tied table then has a whole gradient already, and a CPU adds these few rows to it in place.
        """
        is_text, table = ids < self.text_size, self.backbone.get_input_embeddings()
        if scores_text and self.head is None and ids.is_cpu and type(table) is nn.Embedding:
            text = embedding(ids * is_text, table.weight, table.padding_idx, sparse=True)
        else:
            text = table(ids * is_text)
        if not len(self.added):
            return text
        return torch.where(
            is_text[..., None], text, embedding((ids - self.text_size).clamp_min(0), self.added)
        )

    def logits(
        self, hidden: Float[Tensor, "*shape width"], start: int = 0, stop: int | None = None
    ) -> Tensor:
        """Float32 logits of the ids from `start` to `stop` only."""
        parts = [linear(hidden, *head) for head in self._heads(start, self.size if stop is None else stop)]
        return (parts[0] if len(parts) == 1 else torch.cat(parts, -1)).float()

    def surprisal(
        self, hidden: Float[Tensor, "count width"], ids: Int[Tensor, " count"]
    ) -> Float[Tensor, " count"]:
        """The cross-entropy of `logits` at each id."""
        return linear_cross_entropy(hidden, self._heads(0, self.size), ids)

    def _heads(self, start: int, stop: int) -> list[tuple[Tensor, Tensor | None]]:
        """The weights and biases that give these ids' logits, one after another."""
        text = self.head or self.backbone.get_input_embeddings()
        heads = []
        for first, last, weight, bias in (
            (start, min(stop, self.text_size), text.weight, getattr(text, "bias", None)),
            (max(start - self.text_size, 0), stop - self.text_size, self.added, None),
        ):
            # The gradient of a slice is copied into a new tensor, even if the slice is everything.
            if 0 < last - first == len(weight):
                heads.append((weight, bias))
            elif first < last:
                heads.append((weight[first:last], None if bias is None else bias[first:last]))
        return heads

    def forward(
        self,
        embeddings: Float[Tensor, "rows new width"],
        mask: Bool[Tensor, "rows all"],
        cache: Any = None,
    ) -> Float[Tensor, "rows new width"]:
        """Hidden states of new positions. `mask` covers the cached and the new ones, and may have holes.

        Positions are counted along the mask, so padding changes nothing, wherever it is. If it has several
        rows for each one of `embeddings`, they share out that one's new positions in turn.
        """
        abreast = len(mask) // len(embeddings)
        visible, positions = packing.layout(mask, embeddings.shape[1] // abreast, abreast)
        output = self.backbone(
            inputs_embeds=embeddings,
            # Every kind of attention can add a mask to its scores. Only some take a boolean one.
            attention_mask=bias_of(visible, embeddings.dtype),
            position_ids=positions,
            cache=cache,
            use_cache=cache is not None,
        )
        return output.last_hidden_state

    def after(
        self, prefix: Tensor, prefix_mask: Tensor, embeddings: Tensor, mask: Tensor, source: Tensor
    ) -> Float[Tensor, "rows length width"]:
        """Hidden states of rows that each continue prefix number `source[row]`.

        Each prefix is computed once, and padding not at all, where the backbone allows it.
        """
        if not self.packs:
            whole = torch.cat([prefix[source], embeddings], 1), torch.cat([prefix_mask[source], mask], 1)
            return self(*whole)[:, prefix.shape[1] :]
        groups = packing.groups(prefix_mask, mask, source)
        output = self.backbone(
            inputs_embeds=torch.cat([prefix[prefix_mask], embeddings[mask]])[None],
            # A mask with four axes keeps the backbone from building its own. The groups hold the real ones.
            attention_mask=mask.new_ones(1, 1, 1, 1),
            position_ids=torch.cat([group.positions for group in groups])[None],
            use_cache=False,
            groups=groups,
        )
        return output.last_hidden_state[0, groups[-1].queries]

    @contextmanager
    def recomputing(self) -> Iterator[None]:
        """Let gradient checkpointing work in evaluation mode, where there is no dropout."""
        from transformers.modeling_layers import GradientCheckpointingLayer

        layers = [m for m in self.modules() if isinstance(m, GradientCheckpointingLayer) and not m.training]
        for layer in layers:
            layer.training = layer.gradient_checkpointing
        try:
            yield
        finally:
            for layer in layers:
                layer.training = False

    def step(self, batch: Batch, stage: str) -> Tensor:
        texts = [text for name in ("past_text", "future_text") for text in batch.values[name] if text]
        rows = [[self.end, *self.tokenize(text), self.end][: self.longest] for text in texts or [""]]
        ids = pad_sequence([torch.tensor(row) for row in rows], True, -1).to(self.device)
        hidden = self(self.embed(ids.clamp_min(0)), ids >= 0)[:, :-1]
        scored = ids[:, 1:] >= 0
        loss = self.surprisal(hidden[scored], ids[:, 1:][scored]).mean() + 0 * self.added.sum()
        self.report(stage, {"loss": loss}, len(batch))
        return loss


def _pretrained(name: str, overrides: dict[str, Any]) -> tuple[Any, Tokenizer, str]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, **overrides
        )
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise KineLMError(f"language_model.pretrained: cannot load {name!r}. {reason}") from error
    return model, Tokenizer.from_str(tokenizer.backend_tokenizer.to_str()), tokenizer.eos_token


def _from_scratch(config: dict[str, Any], text_size: int) -> Any:
    from transformers import CONFIG_MAPPING, AutoConfig, AutoModelForCausalLM

    if config.get("model_type") not in CONFIG_MAPPING:
        raise KineLMError(
            "language_model needs `pretrained`, or a `config` with a `model_type` such as qwen2."
        )
    # A saved configuration names its version. In one written by hand, an unknown key is a typo.
    if "transformers_version" not in config:
        default = AutoConfig.for_model(config["model_type"])
        if unknown := [key for key in config if not hasattr(default, key)]:
            raise KineLMError(f"language_model.config: {config['model_type']} has no setting {unknown[0]!r}.")
    settings = {"vocab_size": text_size, "bos_token_id": 0, "eos_token_id": 0, "tie_word_embeddings": True}
    built = AutoConfig.for_model(**settings | config)
    if built.vocab_size < text_size:
        raise KineLMError(f"language_model.config.vocab_size is below the text tokenizer's {text_size}.")
    return AutoModelForCausalLM.from_config(built, dtype=torch.float32)
