import math

import pytest
import torch
from torch.testing import assert_close

from kinelm.encoders import (
    Crosser,
    CrossTalker,
    GroupEncoder,
    HumanEncoder,
    InteractionSelector,
    SocFormer,
    TempFormer,
    TSTalker,
)
from kinelm.encoders.group.human import People
from kinelm.encoders.group.kinematics import pair_features, person_features
from kinelm.encoders.group.pooling import Tally
from kinelm.errors import KineLMError

OFF = [
    {},
    *({name: False} for name in ("selector", "temporal", "social", "talker", "crosser")),
    {"pair_dim": 0},
]
VIDEO = {"image_model": "random/8", "feature_dim": 8, "layers": 1}


def encoder(kind=GroupEncoder, human=VIDEO, **settings):
    torch.manual_seed(0)
    built = kind(12, HumanEncoder(16, **human), frames=3, **settings)
    for weight in built.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return built.eval()


def inputs(people=4, frames=11, rows=2):
    """The first person enters late, the last leaves early, and a wrist is lost."""
    torch.manual_seed(people)
    keypoints = torch.randn(rows, people, frames, 13, 3)
    keypoints[:, 0, :3] = keypoints[:, -1, -2:] = keypoints[:, :, 5, 3] = math.nan
    return {
        "keypoints": keypoints,
        "labels": torch.randint(25, (rows, people)),
        "mentions": torch.randint(3, (rows, people)),
        "question": torch.randn(rows, 5, 12),
    }


@pytest.mark.parametrize("off", OFF)
def test_order_of_people_changes_nothing_and_every_weight_gets_a_gradient(off):
    model, given, order = encoder(**off), inputs(), [2, 0, 3, 1]
    tokens, mask = model(**given)
    shuffled = {key: value if key == "question" else value[:, order] for key, value in given.items()}
    assert_close(model(**shuffled)[0], tokens, atol=1e-4, rtol=1e-4)
    assert tokens.shape == (2, 4, 12) and mask.all()
    model(**inputs(people=1))[0].square().sum().backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(
    "kind, off", [(GroupEncoder, {}), (GroupEncoder, {"selector": False}), (CrossTalker, {})]
)
@pytest.mark.parametrize("frames", [11, 4])
def test_padded_equals_unpadded(kind, off, frames):
    model, given = encoder(kind, **off), inputs(frames=max(frames, 6), rows=1)
    given |= {"keypoints": given["keypoints"][:, :, :frames], "video": torch.randn(1, 2, 8)}
    given["video_time"] = torch.tensor([[0.0, 0.5]])
    pad = torch.nn.functional.pad
    padded = {
        "keypoints": pad(given["keypoints"], (0, 0, 0, 0, 0, 6, 0, 2), value=math.nan),
        "question": pad(given["question"], (0, 0, 0, 3), value=9),
        "question_mask": torch.arange(8)[None] < 5,
        "video": pad(given["video"], (0, 0, 0, 1), value=9),
        "video_time": pad(given["video_time"], (0, 1), value=math.nan),
    } | {key: pad(given[key], (0, 2)) for key in ("labels", "mentions")}
    (tokens, mask), (longer, longer_mask) = model(**given), model(**padded)
    assert_close(longer[longer_mask], tokens[mask], atol=1e-4, rtol=1e-4)


def test_only_the_baselines_prompt_grows_with_the_group():
    lengths = {
        kind: [encoder(kind)(**inputs(people))[0].shape[1] for people in (2, 22, 60)]
        for kind in (GroupEncoder, CrossTalker)
    }
    assert lengths == {GroupEncoder: [4, 4, 4], CrossTalker: [8, 88, 240]}


@pytest.mark.parametrize("kind", [GroupEncoder, CrossTalker])
def test_an_empty_row_is_finite_and_masked_under_autocast(kind):
    model, given = encoder(kind), inputs()
    given["keypoints"][1] = math.nan
    with torch.autocast("cpu", torch.bfloat16):
        tokens, mask = model(**given)
    tokens.float().sum().backward()
    assert tokens.isfinite().all() and mask[0].any() and not mask[1].any()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_question_and_video_change_the_tokens_and_a_shift_of_the_world_does_not():
    model, given = encoder(), inputs()
    tokens = model(**given)[0]
    for change in ({"question": torch.randn(2, 5, 12)}, {"video": torch.randn(2, 4, 8)}):
        assert (model(**given | change)[0] - tokens).abs().max() > 0.01
    moved = given["keypoints"] + torch.tensor([7.0, -3.0, 0.0])
    assert_close(model(**given | {"keypoints": moved})[0], tokens, atol=1e-3, rtol=1e-3)


def test_the_selector_keeps_frames_in_order_and_learns_which():
    torch.manual_seed(0)
    selector, tokens = InteractionSelector(8, frames=2), torch.randn(32, 2, 6, 8) / 4
    salient = torch.randint(6, (32,))
    tokens[torch.arange(32), :, salient, 0] = 3
    tokens[..., 1] = 1
    numbers = torch.arange(6.0)[:, None].expand(32, 2, 6, 6)
    people = People(tokens, torch.ones(32, 2, 6, dtype=bool), numbers)
    words = torch.zeros(32, 1, 8), torch.ones(32, 1, dtype=bool)
    selector(people, torch.randn(32, 3, 8), torch.ones(32, 3, dtype=bool)).tokens.square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in selector.parameters())
    optimizer = torch.optim.Adam(selector.frame.parameters(), 0.05)
    for _ in range(40):
        optimizer.zero_grad()
        (-selector(people, *words).tokens[..., 0].mean()).backward()
        optimizer.step()
    kept = selector(people, *words).state[:, 0, :, 0]
    assert (kept[:, 0] < kept[:, 1]).all() and (kept == salient[:, None]).any(1).all()


def test_tempformer_equals_the_papers_equation_token_by_token():
    torch.manual_seed(0)
    layer, tokens = TempFormer(8, heads=1), torch.randn(3, 4, 8)
    queries, keys, values = layer.project(tokens).chunk(3, -1)
    gates, expected = layer.gate(tokens.mean(1)), torch.empty(3, 4, 8)
    for person in range(3):
        for frame, query in enumerate(queries[person]):
            other = max({0, 1, 2} - {person}, key=lambda p: (query @ keys[p].mean(0)).item())
            sets = [(keys[p], values[p]) for p in (other, person)] + [(keys.mean(1), values.mean(1))]
            read = torch.stack([(k @ query / 8**0.5).softmax(0) @ v for k, v in sets])
            shares = torch.stack([gates[other, 0], gates[person, 1], gates[:, 2].mean()]).softmax(0)
            expected[person, frame] = layer.feed_forward(tokens[person, frame] + layer.out(shares @ read))
    assert_close(layer(tokens[None], torch.ones(1, 3, 4, dtype=bool))[0], expected, atol=1e-5, rtol=1e-5)


def test_socformer_stays_within_a_frame_and_the_other_parts_run_alone():
    tokens, mask, state = torch.randn(1, 3, 4, 8), torch.ones(1, 3, 4, dtype=bool), torch.randn(1, 3, 4, 6)
    social, moved = SocFormer(8), state.clone()
    moved[0, 2, 1] += 1
    changed = (social(tokens, mask, moved) - social(tokens, mask, state)).abs().sum(-1)[0] > 1e-6
    assert changed.tolist() == [[False, True, False, False]] * 3
    assert TSTalker(8)(tokens, tokens, mask).shape == tokens.shape
    assert Crosser(8)(tokens[0], mask[0], tokens[0, :, :2], mask[0, :, :2]).shape == (3, 4, 8)


def test_the_tally_tells_two_from_four_where_a_mean_cannot():
    torch.manual_seed(0)
    tally, tokens, words = Tally(8).eval(), torch.randn(1, 2, 3, 8), torch.randn(1, 2, 8)
    mask, word_mask = torch.ones(1, 4, 3, dtype=bool), torch.ones(1, 2, dtype=bool)
    two = tally(tokens, mask[:, :2], words, word_mask)
    assert (tally(tokens.repeat(1, 2, 1, 1), mask, words, word_mask) - two).abs().max() > 0.1
    assert not tally.usual.any()
    tally.train()(tokens, mask[:, :2], words, word_mask)
    assert_close(tally.usual, tokens.mean((0, 1, 2)) / 10)


def test_state_of_someone_who_walks_along_y_and_pairs_under_a_turn():
    hips = torch.tensor([[-0.1, 0, 1], [0.1, 0, 1]]) + torch.arange(3)[:, None, None] * torch.tensor(
        [0, 0.5, 0]
    )
    _, state = person_features(
        hips[None, None], torch.ones(1, 1, 3, dtype=bool), ["left_hip", "right_hip"], 4
    )
    assert_close(state[0, 0], torch.tensor([[0, y, 0, 1, 0, 2] for y in (-0.5, 0, 0.5)]))
    state, turn = torch.randn(5, 3, 2), torch.tensor([[0.6, 0.8], [-0.8, 0.6]])
    state[:, 1] = torch.nn.functional.normalize(state[:, 1], dim=-1)
    assert_close(
        pair_features((state @ turn).flatten(1)), pair_features(state.flatten(1)), atol=1e-4, rtol=1e-4
    )


def test_any_layout_in_2d_and_a_wrong_shape_is_named():
    model = encoder(human={"layout": ["thumb", "index"], "dimensions": 2})
    assert model(torch.randn(1, 2, 1, 2, 2))[0].isfinite().all()
    with pytest.raises(KineLMError, match=r"takes \(batch, people, time, 2, 2\)"):
        model(torch.randn(1, 2, 5, 13, 3))
