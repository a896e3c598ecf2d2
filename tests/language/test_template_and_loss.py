import pytest
import torch
from tiny_models import BACKBONES, TASK, composite, mixed_batch
from torch.nn.functional import cross_entropy

from kinelm import KineLMError
from kinelm.language import CausalLM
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
        hidden = lm.backbone(inputs_embeds=prompts.embed(torch.tensor([ids])), use_cache=False).last_hidden_state[0]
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
    names = [name for name, p in composite("gpt2", language={"lora_rank": 2}).language_model.named_parameters() if p.requires_grad]
    assert "added" in names and len(names) > 1 and all("lora_" in name for name in names if name != "added")


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_pretrained_backbone_keeps_its_logits(tmp_path, backbone):
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    stock = AutoModelForCausalLM.from_config(AutoConfig.for_model(**BACKBONES[backbone], vocab_size=300)).eval()
    stock.save_pretrained(tmp_path)
    PreTrainedTokenizerFast(tokenizer_object=learn_tokenizer(None, 257), eos_token="<|endoftext|>").save_pretrained(tmp_path)
    lm = CausalLM(str(tmp_path)).eval()
    lm.reserve("<extra>", 5)
    ids = torch.tensor([lm.tokenize("a person walks")])
    logits = lm.logits(lm(lm.embed(ids), torch.ones_like(ids).bool()))
    assert logits.shape[-1] == lm.text_size + 5
    torch.testing.assert_close(logits[..., : lm.text_size], stock(ids).logits[..., : lm.text_size], atol=1e-5, rtol=0)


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
