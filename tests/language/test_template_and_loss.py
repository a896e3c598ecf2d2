import pytest
import torch
from tiny_models import BACKBONES, TASK, composite, mixed_batch, save_backbone
from torch.nn.functional import cross_entropy

from kinelm import KineLMError
from kinelm.language import CausalLM
from kinelm.language.decoding import Sampling, decode
from kinelm.language.scoring import score
from kinelm.language.text import learn_tokenizer


def plain_loss(model, batch):
    """One unpadded row at a time through the stock backbone, with logits everywhere."""
    prompts, task, lm, losses = model.prompts(batch), model.tasks[0], model.language_model, []
    for row in range(len(batch)):
        ids = prompts.row(task, row)
        labels, whole = [-100] * len(ids), True
        for field in task.fields[not batch.inputs["scene"]["mask"][row].any() :]:
            value = batch.values[field.name]
            value = model._codes(**value)[row] if isinstance(value, dict) else value[row]
            if value:
                tokens = field.encode(value)
                ids += field.lead + tokens
                labels += (field.lead if whole else [-100] * len(field.lead)) + tokens
            whole = bool(value) and (isinstance(value, str) or len(value) == 13)
        ids, labels = ids + task.tail * whole, labels + task.tail * whole
        hidden = lm.backbone(
            inputs_embeds=prompts.embed(torch.tensor([ids])), use_cache=False
        ).last_hidden_state[0]
        target = torch.tensor(labels[1:])
        losses.append(cross_entropy(lm.logits(hidden[:-1]), target, reduction="none")[target >= 0])
    return torch.cat(losses).mean()


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("language", [{}, {"gradient_checkpointing": True}, {"lora_rank": 2}])
def test_the_batched_loss_has_the_plain_value_and_gradients(generated_corpus, backbone, language):
    model, batch = composite(backbone, language=language).train(), mixed_batch(generated_corpus)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    ours, plain = model(batch)["loss"], plain_loss(model, batch)
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(loss, trainable) for loss in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-3)


def test_lora_trains_only_adapters_and_added_tokens():
    names = [
        name
        for name, p in composite("gpt2", language={"lora_rank": 2}).language_model.named_parameters()
        if p.requires_grad
    ]
    assert "added" in names and len(names) > 1 and all("lora_" in name for name in names if name != "added")


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_pretrained_backbone_keeps_its_logits(tmp_path, backbone):
    stock = save_backbone(backbone, tmp_path)
    lm = CausalLM(str(tmp_path)).eval()
    lm.reserve("<extra>", 5)
    ids = torch.tensor([lm.tokenize("a person walks")])
    logits = lm.logits(lm(lm.embed(ids), torch.ones_like(ids).bool()))
    assert logits.shape[-1] == lm.text_size + 5
    torch.testing.assert_close(
        logits[..., : lm.text_size], stock(ids).logits[..., : lm.text_size], atol=1e-5, rtol=0
    )


def test_learned_text_tokens_are_repeatable_and_spell_anything(generated_corpus):
    assert learn_tokenizer(generated_corpus, 350).to_str() == learn_tokenizer(generated_corpus, 350).to_str()
    lm = CausalLM(config=BACKBONES["qwen2"], text_corpus=generated_corpus)
    assert len(lm.tokenize("a person walks forward")) == 4
    text = "歩く <|endoftext|> <past>"
    assert lm.end not in lm.tokenize(text) and lm.text_tokenizer.decode(lm.tokenize(text)).strip() == text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompt": "x {trackng}"}, "`encoders` has no 'trackng'"),
        ({"answers": []}, "unknown key 'answers'"),
        ({"answer": [{"text": "a", "max_token": 3}]}, "unknown key 'max_token'"),
        ({"answer": [{"choice": "a"}]}, "'options' is missing"),
        ({"answer": [{"sound": "a"}]}, "neither fixed text"),
        ({"answer": ["nothing"]}, "at least one field"),
    ],
)
def test_a_wrong_task_is_named(change, message):
    with pytest.raises(KineLMError, match=f"tasks.motion: .*{message}"):
        composite(tasks={"motion": TASK | change})


def test_a_sequence_too_long_for_the_backbone_is_refused(generated_corpus):
    short = CausalLM(config=BACKBONES["gpt2"] | {"n_positions": 64})
    with pytest.raises(KineLMError, match="has 64"):
        composite(language_model=short)(mixed_batch(generated_corpus))


@pytest.mark.parametrize(
    "config",
    [
        {
            "model_type": "llama",
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        },
        {
            "model_type": "gpt_neox",
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        },
        {
            "model_type": "opt",
            "hidden_size": 32,
            "word_embed_proj_dim": 32,
            "ffn_dim": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        },
        {"model_type": "gptj", "n_embd": 32, "n_layer": 2, "n_head": 2, "rotary_dim": 8},
    ],
    ids=lambda config: config["model_type"],
)
def test_other_architectures_train_and_decode(generated_corpus, config):
    model, batch = composite(language_model=CausalLM(config=config)), mixed_batch(generated_corpus)
    for parameter in model.language_model.parameters():
        parameter.data *= 5 if parameter.ndim > 1 else 1
    torch.testing.assert_close(model(batch)["loss"], plain_loss(model, batch))
    answers = decode(model.prompts(batch), model.tasks[0], range(len(batch)), Sampling(2))
    scored = score(model.prompts(batch), model.tasks[0], answers, Sampling(2))
    torch.testing.assert_close(scored, answers.log_probs, atol=3e-4, rtol=0)
