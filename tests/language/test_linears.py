import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import BACKBONES, composite, mixed_batch, save_backbone
from torch.nn import functional
from transformers import AutoModel

from kinelm.language import CausalLM, linears
from kinelm.language.decoding import Sampling, decode
from kinelm.language.scoring import score


@given(
    st.integers(1, 40), st.integers(1030, 1070), st.sampled_from([512, 1100]), st.booleans(), st.booleans()
)
@torch.no_grad()
def test_every_path_gives_the_plain_product(rows, outputs, inputs, with_bias, bf16):
    torch.manual_seed(0)
    x, weight, bias = (
        torch.randn(rows, 1, inputs),
        torch.randn(outputs, inputs) / inputs**0.5,
        torch.randn(outputs) if with_bias else None,
    )
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        expected = functional.linear(x, weight, bias)
        with linears.fixed_weights():
            for may_pack in (False, False, True, True):
                torch.testing.assert_close(
                    linears.linear(x, weight, bias, may_pack),
                    expected,
                    atol=0.05 if bf16 else 1e-4,
                    rtol=0,
                )


@torch.no_grad()
def test_prepared_weights_do_not_outlive_their_promise():
    x, weight = torch.ones(3, 512), torch.zeros(1024, 512)
    for value in (1, 2):
        weight.fill_(value)
        with torch.autocast("cpu", torch.bfloat16), linears.fixed_weights():
            assert (linears.linear(x, weight) == 512 * value).all()


def test_tuned_decoding_scores_as_the_plain_path_does_after_weights_change(generated_corpus, monkeypatch):
    monkeypatch.setattr(linears, "LARGE", 0)
    model, batch = composite("gpt2"), mixed_batch(generated_corpus, 2)
    sampling = Sampling(3, everything=True)
    for _ in range(2):
        answers = decode(model.prompts(batch), model.tasks[0], [0, 1], sampling)
        torch.testing.assert_close(
            score(model.prompts(batch), model.tasks[0], answers, sampling),
            answers.log_probs,
            atol=3e-4,
            rtol=0,
        )
        for parameter in model.language_model.parameters():
            parameter.data *= 1.1


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_tuned_backbone_has_the_stock_gradients(tmp_path, backbone):
    stock, ours, x = (
        save_backbone(backbone, tmp_path).base_model,
        CausalLM(str(tmp_path)).eval(),
        torch.randn(2, 9, 32),
    )
    stock(inputs_embeds=x).last_hidden_state.sin().sum().backward()
    ours(x, torch.ones(2, 9).bool()).sin().sum().backward()
    for name, parameter in stock.named_parameters():
        gradient = ours.backbone.get_parameter(name).grad
        transposed = backbone == "gpt2" and ".c_" in name and name.endswith("weight")
        torch.testing.assert_close(
            gradient.T if transposed else gradient, parameter.grad, atol=1e-4, rtol=1e-3
        )


@pytest.mark.usefixtures("stock_dropout_draws")
@pytest.mark.parametrize("backbone", BACKBONES)
def test_packed_rows_have_the_stock_states_and_gradients_under_dropout(tmp_path, backbone):
    save_backbone(backbone, tmp_path)
    names = ("attn_pdrop", "resid_pdrop", "embd_pdrop") if backbone == "gpt2" else ("attention_dropout",)
    chances, x = dict.fromkeys(names, 0.3), torch.randn(2, 9, 32, requires_grad=True)
    stock, ours = AutoModel.from_pretrained(tmp_path, **chances).train(), CausalLM(str(tmp_path), chances)
    real, results = torch.ones(2, 9).bool(), []
    for run in (
        lambda: stock(inputs_embeds=x).last_hidden_state,
        lambda: ours.after(x[:1, :0], real[:1, :0], x, real, torch.zeros(2).long()),
    ):
        torch.manual_seed(0)
        states = run()
        results.append([states, *torch.autograd.grad(states.sin().sum(), x)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
    assert not torch.allclose(run(), states, atol=1e-3)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("work", ["loss", "score", "score motion alone"])
def test_the_text_table_gets_the_plain_dense_gradient(generated_corpus, monkeypatch, backbone, work):
    model, batch = composite(backbone), mixed_batch(generated_corpus, 2)
    table, sampling, task = model.language_model.backbone.get_input_embeddings(), Sampling(2), model.tasks[0]
    skip = {"past_text", "future_text"} if work == "score motion alone" else ()
    answers = decode(model.prompts(batch), task, [0, 1], sampling, skip=skip)

    def gradient():
        loss = (
            model(batch)["loss"] if work == "loss" else score(model.prompts(batch), task, answers, sampling)
        )
        return torch.autograd.grad(loss.mean(), table.weight)[0]

    tuned, embed = gradient(), CausalLM.embed
    monkeypatch.setattr(CausalLM, "embed", lambda self, ids, _=False: embed(self, ids))
    assert not tuned.is_sparse and tuned.any()
    torch.testing.assert_close(tuned, gradient())
