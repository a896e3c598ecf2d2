from copy import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import composite, mixed_batch, one_row

import kinelm
from kinelm import KineLMError
from kinelm.data.generated import generate
from kinelm.geometry import pose_features, steering
from kinelm.geometry.covering import medoids
from kinelm.geometry.rotations import from_quaternions
from kinelm.inference.modes import cover
from kinelm.metrics.functional.physics import foot_skating
from kinelm.models import Pathfinder, narrating
from kinelm.records.windows import Batch

SECONDS = torch.arange(1, 51) / 10


@pytest.fixture(scope="module")
def model():
    return kinelm.load()


@pytest.fixture(scope="module")
def walk():
    return generate([("walk", 8)])[0]


def test_routes_are_the_medians_of_groups_of_paths_with_their_shares():
    directions = torch.tensor([[1.0, 0]] * 3 + [[0, 1.0]] * 3 + [[-1.0, 0]])
    speeds = torch.tensor([0.9, 1, 1.1, 0.4, 0.5, 0.6, 1])
    paths = (directions * speeds[:, None])[:, None] * SECONDS[:, None]
    routes, shares = cover(paths, torch.tensor([0.1] * 3 + [0.2] * 3 + [0.1]), 3)
    torch.testing.assert_close(routes, paths[[4, 1, 6]], atol=1e-3, rtol=0)
    torch.testing.assert_close(shares, torch.tensor([0.6, 0.3, 0.1]))
    routes, shares = cover(paths, torch.ones(7) / 7, 10)
    assert len(routes) == 10 and float(shares.sum()) == pytest.approx(1)


@given(st.floats(-0.4, 0.4), st.floats(0.85, 1.15))
def test_a_straight_walk_is_steered_along_a_curve_and_its_features_decode_to_that_path(curvature, pace):
    time = np.arange(53) / 10
    motion = generate([("walk", 7)])[0].sample(1 + time)
    features = pose_features.encode(
        torch.tensor(motion.root).float(), from_quaternions(torch.tensor(motion.rotations))
    )
    steps = pose_features.travel(features)[0].diff(dim=0)[:50, :2]
    angle = curvature * SECONDS
    route = (torch.stack([angle.cos(), angle.sin()], -1) * steps.norm(dim=-1).mean() * pace).cumsum(0)
    angles, paces, path = steering.towards(steps, route)
    assert (path - route).norm(dim=-1).mean() < 0.2
    decoded = pose_features.travel(steering.apply(features, angles, paces))[0]
    torch.testing.assert_close(decoded[1:51, :2] - decoded[0, :2], path, atol=1e-3, rtol=0)


def test_someone_standing_is_not_dragged_along_or_spun():
    angles, _, path = steering.towards(torch.zeros(50, 2), SECONDS[:, None] * torch.tensor([0, 1.0]))
    assert not path.any() and not angles.any()


def test_the_pathfinder_answers_the_mirror_image_with_mirrored_paths(walk):
    from kinelm.data.inputs import tracking_input
    from kinelm.geometry.three_point import mirrored

    points = walk.sample(np.arange(52) / 10).three_points()
    features = tracking_input(points.positions[None], points.rotations[None])[0]["features"]
    finder = Pathfinder(paths=4, width=16).eval()
    (paths, chances), (others, other_chances) = finder(features), finder(mirrored(features))
    torch.testing.assert_close(others.roll(4, 1) * torch.tensor([1, -1]), paths)
    torch.testing.assert_close(other_chances.roll(4, 1), chances)
    assert float(chances.detach().sum()) == pytest.approx(1)


def test_a_long_walk_most_likely_goes_on_and_its_futures_keep_their_feet(model, walk):
    prediction = model.predict(walk.three_points())
    joints = torch.tensor(prediction.arrays()["future_joints"])
    assert (joints[:, -1, 0, 0] - walk.root[-1, 0]).max() > 2.5
    assert foot_skating(joints, torch.ones(3, 50, dtype=torch.bool)).max() < 0.3


def test_a_longer_horizon_carries_the_same_futures_on_without_a_jump(model, walk):
    short, usual, long = (
        model.predict(walk.three_points(), modes=2, horizon=horizon).arrays() for horizon in (2, 5, 12.5)
    )
    np.testing.assert_allclose(long["future_time"], walk.time[-1] + np.arange(1, 126) / 10)
    np.testing.assert_allclose(long["future_joints"][:, :50], usual["future_joints"], atol=1e-5)
    np.testing.assert_allclose(short["future_joints"], usual["future_joints"][:, :20], atol=1e-5)
    steps = np.linalg.norm(np.diff(long["future_joints"], axis=1), axis=-1).mean(-1)
    assert steps[:, [49, 99]].max() < steps[:, [47, 48, 97, 98]].max() + 0.05


@pytest.mark.parametrize("horizon", [0, -1, 61, float("nan")])
def test_an_impossible_horizon_is_refused(model, walk, horizon):
    with pytest.raises(KineLMError, match="--horizon"):
        model.predict(walk.three_points(), horizon=horizon)


def test_motion_is_handed_over_before_any_text_and_is_the_final_one(generated_corpus):
    model, early = composite(refiner=True, pathfinder=Pathfinder(3, 8), candidates=4, sentences=3), []
    batch = Batch(mixed_batch(generated_corpus, 2).inputs)
    found = model.decode_windows(batch, [0, 1], 3, on_motion=lambda decoded: early.append(copy(decoded)))
    assert len(early) == 1 and early[0].past_text is None and early[0].future_text is None
    assert len(found.past_text) == 2 and [len(texts) for texts in found.future_text] == [3, 3]
    torch.testing.assert_close(early[0].futures, found.futures)
    alone = model.decode_windows(one_row(batch, 1), [1], 3)
    torch.testing.assert_close(alone.futures[0], found.futures[1], atol=1e-3, rtol=0)
    assert (alone.past_text[0], alone.future_text[0]) == (found.past_text[1], found.future_text[1])


def test_the_sentence_that_most_samples_bear_out_is_kept(generated_corpus, monkeypatch):
    said = ["a person jumps and sits", "a person walks and turns", "a person walks", "someone walks"]
    monkeypatch.setattr(narrating, "sample", lambda *_: {"past_text": [said]})
    batch = Batch(mixed_batch(generated_corpus, 1).inputs)
    assert composite(sentences=4).decode_windows(batch, [0], 0).past_text == ["a person walks"]


def test_forms_of_a_word_agree_and_fillers_do_not(generated_corpus, monkeypatch):
    said = ["a person is in the air with it", "a person is in the way with it", "a person is running"]
    said += ["a person runs", "a person runs fast"]
    monkeypatch.setattr(narrating, "sample", lambda *_: {"past_text": [said]})
    batch = Batch(mixed_batch(generated_corpus, 1).inputs)
    assert composite(sentences=5).decode_windows(batch, [0], 0).past_text == ["a person is running"]


def test_a_future_is_described_from_its_own_sentences_and_all_of_the_pasts(generated_corpus, monkeypatch):
    past = [["nods", "waves", "spins"], ["walks", "claps", "kicks"], ["walks", "bows", "hops"]]
    future = [["sits"] * 3, ["leans", "turns", "stops"], ["runs"] * 3]
    monkeypatch.setattr(narrating, "sample", lambda *_: {"past_text": past, "future_text": future})
    found = composite(sentences=3).decode_windows(Batch(mixed_batch(generated_corpus, 1).inputs), [0], 3)
    assert found.past_text == ["walks"] and found.future_text == [["sits", "walks", "runs"]]


@pytest.mark.parametrize("modes", [1, 3, 12])
def test_a_modes_own_sentences_count_the_same_beside_any_number_of_modes(
    generated_corpus, monkeypatch, modes
):
    # Each of the past's sentences has a tenth of the vote, and the mode's own has a quarter.
    past = [["nods", "waves", "spins", "claps", "kicks", "bows", "hops", "leans"]] * modes
    said = {"past_text": past, "future_text": [["sits"] * 8] * modes}
    monkeypatch.setattr(narrating, "sample", lambda *_: said)
    found = composite(sentences=8).decode_windows(Batch(mixed_batch(generated_corpus, 1).inputs), [0], modes)
    assert found.future_text == [["sits"] * modes]


def test_a_part_can_be_switched_off_in_place_and_the_others_stay_frozen():
    model = composite(refiner=True, pathfinder=Pathfinder(3, 8))
    model.pathfinder = None
    assert model.train().language_model.training and not model.refiner.training


def test_plain_samples_are_equally_probable(walk):
    assert composite().predict(walk.three_points().until(1), modes=4).probabilities == [0.25] * 4


def test_a_longer_horizon_writes_no_more_sentences(walk, monkeypatch):
    calls, sample = [], narrating.sample
    monkeypatch.setattr(narrating, "sample", lambda *given: calls.append(given) or sample(*given))
    prediction = composite(sentences=2).predict(walk.three_points().until(1), modes=1, horizon=6)
    assert len(calls) == 1 and len(prediction.future_text) == 1 and len(prediction.futures[0].time) == 60


@given(st.integers(1, 5), st.integers(0, 99))
def test_medoids_share_out_all_weight_whatever_the_batch_and_passes_never_cost(count, seed):
    points = torch.rand(3, 9, 3, generator=torch.Generator().manual_seed(seed))
    distance, weight = torch.cdist(points[..., :2], points[..., :2]), points[..., 2].softmax(-1)
    (chosen, shares), (greedy, _) = (medoids(distance, weight, count, passes=passes) for passes in (2, 0))
    torch.testing.assert_close(shares.sum(1), torch.ones(3))
    assert torch.equal(medoids(distance[1], weight[1], count)[0], chosen[1])
    assert len(set(chosen[1].tolist())) == count
    best, first = (distance[1, rows[1]].amin(0) @ weight[1] for rows in (chosen, greedy))
    assert best <= first + 1e-6
