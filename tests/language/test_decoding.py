from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import BACKBONES, composite, mixed_batch, one_row

from kinelm.language import cache
from kinelm.language.decoding import Sampling, decode
from kinelm.language.prompts import PADDING
from kinelm.language.scoring import generated, score


@pytest.fixture(scope="module", params=list(BACKBONES))
def model(request):
    return composite(request.param)


@pytest.fixture(scope="module")
def batch(generated_corpus):
    batch = mixed_batch(generated_corpus)
    assert len(set(batch.inputs["scene"]["mask"].any(1).tolist())) == 2
    return batch


def answer(model, batch, sampling, seeds=None, **options):
    return decode(model.prompts(batch), model.tasks[0], seeds or range(len(batch)), sampling, **options)


@torch.no_grad()
def test_cached_padded_decoding_equals_the_stock_model_on_each_row_alone(model, batch):
    answers, prompts, lm = (
        answer(model, batch, Sampling(2, 0.8, everything=True)),
        model.prompts(batch),
        model.language_model,
    )
    for row in (0, 5, 11):
        prompt, columns = (
            prompts.row(model.tasks[0], row // 2),
            (answers.tokens[row] != PADDING).nonzero()[:, 0],
        )
        ids = torch.tensor([prompt + answers.tokens[row, columns].tolist()])
        logits = lm.logits(lm.backbone(inputs_embeds=prompts.embed(ids)).last_hidden_state)[
            0, len(prompt) - 1 :
        ]
        for step, column in enumerate(columns.tolist()):
            if legal := answers.legal[column]:
                allowed = torch.tensor([legal.allows(token) for token in range(lm.size)])
                expected = (
                    (logits[step] / 0.8)
                    .masked_fill(~allowed, -torch.inf)
                    .log_softmax(0)[answers.tokens[row, column]]
                )
                assert answers.log_probs[row, column].item() == pytest.approx(expected.item(), abs=2e-4)


@pytest.mark.parametrize(
    "sampling", [Sampling(3, 0.7, everything=True), Sampling(2, top_k=5), Sampling(2, constrained=False)]
)
def test_sampling_and_scoring_agree(model, batch, sampling):
    answers = answer(model, batch, sampling)
    scored = score(model.prompts(batch), model.tasks[0], answers, sampling)
    torch.testing.assert_close(scored, answers.log_probs, atol=3e-4, rtol=0)
    assert scored.requires_grad and (scored[~generated(answers)] == 0).all()


def test_answers_do_not_depend_on_the_batch(model, batch):
    together = answer(model, batch, Sampling(2, everything=True))
    for row in (1, 4):
        alone = answer(model, one_row(batch, row), Sampling(2, everything=True), [row])
        assert alone.values == {
            name: values[2 * row : 2 * row + 2] for name, values in together.values.items()
        }


def test_an_untrained_model_is_never_malformed_and_shares_one_past(model, batch):
    answers, task = answer(model, batch, Sampling(3)), model.tasks[0]
    has_scene = batch.inputs["scene"]["mask"].any(1)[answers.source].tolist()
    for row, tokens in enumerate(answers.tokens.tolist()):
        fields = task.fields[not has_scene[row] :]
        values, broken = task.parse([token for token in tokens if token != PADDING] + task.tail, fields)
        assert not broken and values == {field.name: answers.values[field.name][row] for field in fields}
    pasts, futures = answers.values["past_motion"], answers.values["future_motion"]
    assert pasts[0] == pasts[1] == pasts[2] and futures[0] != futures[1] != futures[2]
    assert torch.tensor(futures).shape == (18, 13, 2) and torch.tensor(futures).max() < 16


def test_unconstrained_failures_are_counted(model, batch):
    answers = answer(model, batch, Sampling(2, constrained=False))
    assert min(answers.broken) >= 3 and answers.values["future_motion"] == [None] * 12


def test_giving_a_field_equals_generating_it(model, batch):
    first = answer(model, batch, Sampling(1))
    fed = {name: first.values[name] for name in ("front_clearance", "past_motion")}
    again = answer(model, batch, Sampling(1), given=fed)
    assert again.values == first.values and generated(again).sum() < generated(first).sum()


def test_brevity_favours_full_stops_and_changes_no_motion(model, batch):
    plain, brief = (answer(model, batch, Sampling(brevity=nats)).values for nats in (0, 50))
    assert brief["future_motion"] == plain["future_motion"]
    assert set("".join(brief["past_text"])) == {"."} != set("".join(plain["past_text"]))


def test_samples_follow_the_distribution(model, batch):
    row = int(batch.inputs["scene"]["mask"].any(1).nonzero()[0])
    skip = model.tasks[0].names - {"front_clearance"}
    answers = answer(model, one_row(batch, row), Sampling(3000, everything=True), skip=skip)
    for token in answers.tokens[:, -1].unique():
        rows = answers.tokens[:, -1] == token
        assert rows.float().mean().item() == pytest.approx(
            answers.log_probs[rows, -1][0].exp().item(), abs=0.03
        )


def test_rows_that_are_kept_go_on_unchanged(model, batch):
    every, rows = answer(model, batch, Sampling(3)), torch.tensor([2, 0, 17])
    kept = answer(model, batch, Sampling(3), keep={"future_motion": lambda _: rows})
    assert kept.values == {name: [values[row] for row in rows] for name, values in every.values.items()}


@settings(max_examples=10)
@given(st.integers(2, 12), st.data())
@torch.no_grad()
def test_rows_abreast_answer_as_rows_apart_whichever_are_kept(model, batch, rows, data):
    some = st.lists(st.integers(0, len(batch) * rows - 1), min_size=1, max_size=4)
    kept = torch.tensor(data.draw(some)).repeat_interleave(data.draw(st.integers(1, 3)))
    found = []
    for abreast in (cache.ABREAST, 1):
        with patch.object(cache, "ABREAST", abreast):
            sampling = Sampling(rows, everything=True)
            found.append(answer(model, batch, sampling, keep={"future_motion": lambda _: kept}))
    assert found[0].values == found[1].values
    torch.testing.assert_close(found[0].log_probs, found[1].log_probs, atol=3e-4, rtol=0)
