import pytest
import torch
from path_models import ANSWER, DESTINATION, PROMPT, WAYPOINTS, crowd_corpus, forecaster
from tiny_models import BACKBONES, one_row
from torch.nn.functional import cross_entropy

import kinelm
from kinelm import KineLMError
from kinelm.data.paths import PathData
from kinelm.data.paths.windows import Variation
from kinelm.language.decoding import Sampling, decode
from kinelm.language.points import cover
from kinelm.language.scoring import score


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    corpus, variation = crowd_corpus(tmp_path_factory.mktemp("crowd")), Variation(drop_inputs=0.5)
    data = PathData(corpus, fewest_steps=2, batch_size=6, variation=variation, seed=0)
    batch = data.batches("train", training=True)[0]
    assert all(len(set(batch.inputs[name]["mask"].any(1).tolist())) == 2 for name in ("goal", "neighbours"))
    return batch


def answer(model, batch, rows=1, **options):
    return decode(model.prompts(batch), model.tasks[0], range(len(batch)), Sampling(rows), **options)


def plainly(model, batch, row, destination, waypoints):
    """One unpadded row through the stock backbone: ids, hidden states, where its points are, and their offsets."""
    (task,), lm, encoder = model.tasks, model.language_model, model.encoders["points"]
    (first, second), prompts = task.fields, model.prompts(batch)
    destination, count = torch.tensor(destination), len(waypoints)
    offsets = torch.tensor(waypoints) - destination * torch.arange(1, count + 1)[:, None] / 12
    start = prompts.row(task, row)
    before = start + first.lead
    ids = torch.tensor([*before, first.token, *second.lead, *[first.token] * count, *task.tail])
    places = torch.tensor([len(before), *range(len(before) + 2, len(before) + 2 + count)])
    embeddings = prompts.embed(ids[None])[0]
    embeddings[places] = torch.cat([encoder(destination[None])[0][0], encoder(offsets[None])[0][0]])
    hidden = lm.backbone(inputs_embeds=embeddings[None]).last_hidden_state[0]
    return (hidden[len(start) - 1 : -1], ids[len(start) :]), hidden[places - 1], offsets


@pytest.mark.parametrize("backbone", list(BACKBONES))
@torch.no_grad()
def test_the_batched_loss_is_cross_entropy_plus_mean_l1(backbone, batch):
    model = forecaster(backbone)
    destinations, waypoints = batch.values["destination"], batch.values["waypoints"]
    tokens, states, offsets = zip(
        *(plainly(model, batch, n, destinations[n], waypoints[n]) for n in range(6)), strict=True
    )
    hidden, ids = map(torch.cat, zip(*tokens, strict=True))
    expected = cross_entropy(model.language_model.logits(hidden), ids)
    found = model.decoders["waypoints"](torch.cat([rows[1:] for rows in states])).point
    expected += (found - torch.cat(offsets)).abs().sum(1).mean()
    ends, truth = (
        model.decoders["destination"](torch.stack([rows[0] for rows in states])),
        torch.tensor(destinations),
    )
    distance, nearest = (ends.proposals - truth).norm(dim=-1).min(1)
    expected += (ends.point - truth[:, 0]).abs().sum(1).mean() + distance.mean()
    expected += 0.2 * cross_entropy(ends.log_probs, nearest)
    torch.testing.assert_close(model(batch)["loss"], expected)


@pytest.mark.parametrize("backbone", list(BACKBONES))
@torch.no_grad()
def test_cached_padded_decoding_feeds_back_each_point_as_the_stock_model_would(backbone, batch):
    model = forecaster(backbone)
    answers = answer(model, batch, 5, lengths={"waypoints": 7})
    for row in (0, 8, 14, 29):
        destination, waypoints = (answers.values[name][row] for name in ("destination", "waypoints"))
        _, states, offsets = plainly(model, batch, row // 5, destination, waypoints)
        assert len(waypoints) == 7
        torch.testing.assert_close(model.decoders["waypoints"](states[1:]).point, offsets, atol=1e-4, rtol=0)
        ends = model.decoders["destination"](states[0])
        rank = ends.log_probs.argsort(descending=True)[row % 5]
        assert destination[0] == pytest.approx(ends.proposals[rank].tolist(), abs=1e-4)
        assert answers.log_probs[row].sum().item() == pytest.approx(ends.log_probs[rank].item(), abs=1e-4)


def test_a_row_alone_and_given_its_own_destination_gets_the_same_waypoints(batch):
    model = forecaster()
    together = answer(model, batch).values
    alone = answer(model, one_row(batch, 3), given={"destination": together["destination"][3:4]}).values
    torch.testing.assert_close(alone["waypoints"][0], together["waypoints"][3], atol=1e-4, rtol=0)


def test_a_field_is_left_out_of_the_rows_that_lack_its_input(batch):
    model = forecaster(answer=[" Then", DESTINATION | {"needs": "goal"}, "<point_start>", WAYPOINTS])
    values, has_goal = answer(model, batch).values, batch.inputs["goal"]["mask"][:, 0].tolist()
    assert [value is not None for value in values["destination"]] == has_goal
    row = has_goal.index(False)
    alone = answer(model, one_row(batch, row)).values["waypoints"][0]
    torch.testing.assert_close(alone, values["waypoints"][row], atol=1e-4, rtol=0)
    assert model(batch)["loss"].isfinite()


def test_every_weight_gets_a_gradient_even_from_a_batch_without_points(batch):
    tasks = {
        "forecast": {"prompt": PROMPT, "answer": ANSWER, "weight": 1e-9},
        "why": {"prompt": "<why>{neighbours}", "answer": [{"text": "rationale"}]},
    }
    for model in (forecaster().train(), forecaster(tasks=tasks).train()):
        with torch.autocast("cpu", torch.bfloat16):
            model(batch)["loss"].backward()
        assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())


def test_a_saved_model_its_parts_and_its_heirs_give_the_same_points(batch, tmp_path):
    model = forecaster()
    model.save(tmp_path)
    for other in (kinelm.load(tmp_path), type(model)(init_from=[str(tmp_path)]).eval()):
        assert answer(other, batch, 3).values == answer(model, batch, 3).values
    hidden = torch.randn(2, 32)
    assert kinelm.load(tmp_path, "decoders.waypoints")(hidden).point.equal(
        model.decoders["waypoints"](hidden).point
    )


def test_a_few_futures_stand_for_the_clusters():
    points = torch.tensor([[[0.0, 0], [5, 0], [0.1, 0], [5.1, 0], [0, 9]]])
    chosen, shares = cover(points, torch.tensor([[0.3, 0.25, 0.05, 0.2, 0.2]]), 3)
    assert points[0, chosen[0]].round().tolist() == [[5, 0], [0, 0], [0, 9]]
    assert shares[0].tolist() == pytest.approx([0.45, 0.35, 0.2])


def test_what_points_cannot_do_is_refused(batch):
    model = forecaster()
    prompts, task = model.prompts(batch), model.tasks[0]
    for call, message in [
        (lambda: answer(model, batch, lengths={"waypoints": 13}), "1 to 12 of waypoints"),
        (lambda: answer(model, batch, 6), "proposes 5"),
        (lambda: decode(prompts, task, [0], Sampling(constrained=False)), "only constrained"),
        (lambda: score(prompts, task, answer(model, batch), Sampling()), "cannot be scored"),
        (lambda: forecaster(answer=[{"points": "other"}]), "decoders.other"),
        (lambda: forecaster(answer=[WAYPOINTS]), "no earlier field"),
        (lambda: forecaster(answer=[{"points": "waypoints", "sampled": True}]), "needs proposals"),
        (lambda: forecaster(answer=[{"points": "waypoints"}])(batch), "max_points is 1"),
    ]:
        with pytest.raises(KineLMError, match=message):
            call()
