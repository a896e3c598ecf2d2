import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from path_models import crowd_corpus, write_tum
from video_files import greys, write_video

from kinelm import KineLMError
from kinelm.data.corpus import POINT_POSITIONS, Corpus
from kinelm.data.generated import generate_corpus
from kinelm.data.paths import PathData, plan
from kinelm.data.paths.corpus import PathCorpus
from kinelm.data.paths.generated import generate_crowd
from kinelm.data.paths.plan import PathPlan
from kinelm.data.paths.rationales import by_rule, moves
from kinelm.data.paths.text import read_points, write_points
from kinelm.data.paths.tracks import join, resample
from kinelm.data.paths.windows import Variation, Windows
from kinelm.data.rooms import furnish_corpus
from kinelm.data.rooms.filming import film_corpus
from kinelm.metrics.paths import constant_velocity, displacement
from kinelm.records.paths import Paths


def test_resampling_is_linear_and_breaks_at_gaps():
    time = np.r_[np.cumsum(np.random.default_rng(0).uniform(0.05, 0.7, 20)), 20.1, 20.15, 30, 31]
    tracks = resample(Paths.of(time, np.stack([np.sin(time), time], 1)), 0.4, 0)
    np.testing.assert_allclose(
        tracks.points[:, 0], np.interp(0.4 * tracks.tick, time, np.sin(time)), atol=1e-3
    )
    assert tracks.tick[tracks.track > 0].tolist() == [75, 76, 77] and 0.4 * tracks.tick[0] >= time[0]
    assert tracks.tick[tracks.windows(2, 1)][-2:].tolist() == [time[19] // 0.4 - 1, 76]


def test_neighbours_are_the_nearest_of_the_same_scene_and_moment():
    tracks = join([resample(generate_crowd(seed), 0.4, 0) for seed in (0, 1)])
    for row in range(0, len(tracks), 97):
        others = np.flatnonzero((tracks.scene == tracks.scene[row]) & (tracks.tick == tracks.tick[row]))
        distance = np.linalg.norm(tracks.points[others] - tracks.points[row], axis=1)
        expected = others[distance.argsort()][1 : min((distance < 5).sum(), 7)].tolist()
        assert tracks.nearest[row].tolist() == expected + [-1] * (6 - len(expected))


@pytest.mark.parametrize("backwards", [False, True])
def test_a_window_is_in_the_walkers_frame_with_left_on_the_left(backwards):
    time, way = 0.4 * np.arange(30), -1 if backwards else 1
    north = np.stack([0 * time + 100, time], 1)
    both = Paths(np.tile(time, 2), np.r_[north, north - (1, 0)], np.repeat([0, 1], 30), ("a", "b"))
    windows = Windows.cut(resample(both, 0.4, 0), np.array([14]), 8, 12, 20, backwards)
    frames = windows.centre()
    np.testing.assert_allclose(windows.future[0], [[0.4 * n, 0] for n in range(1, 13)], atol=1e-9)
    np.testing.assert_allclose(
        windows.others[windows.has_others], [[[-0.8, way], [-0.4, way], [0, way]]], atol=1e-9
    )
    np.testing.assert_allclose(frames.leave(windows.goal), [north[0 if backwards else -1]], atol=1e-9)


def test_training_batches_follow_from_their_number_and_stay_on_one_track(tmp_path):
    data = PathData(crowd_corpus(tmp_path), batch_size=256, variation=Variation(noisy=0, scaled=0), seed=1)
    first, again = data.batches("train", True)[5], data.batches("train", True)[5]
    assert first.values == again.values != data.batches("train", True)[6].values
    path = torch.cat([first.inputs["history"]["points"], torch.tensor(first.values["waypoints"])], 1)
    assert path.diff(dim=1).norm(dim=-1).max() < 1
    numbers = [number for batch in data.batches("val") for number in batch.values["window"]]
    assert numbers == list(range(16 * (150 - 19))) and data.batches("val")[len(data.batches("val"))].repeated


@pytest.mark.parametrize(
    ("turns", "speeds", "words"),
    [
        ([0.05, -0.05] * 6, 0.5, "Go straight."),
        ([0] * 4 + [0.2] * 4 + [-0.8] * 4, 0.5, "Go straight, then turn left, then turn right."),
        ([0] * 6 + [2, -1] * 3, [0.5] * 6 + [0.01] * 6, "Go straight, then stand still."),
    ],
)
def test_rationales_follow_the_curvature(turns, speeds, words):
    path = np.cumsum(np.exp(1j * np.cumsum(turns)) * speeds)
    assert by_rule(moves(np.array([[-0.5, 0], [0, 0]]), np.stack([path.real, path.imag], 1), 0.4)) == words


@given(st.lists(st.tuples(st.floats(-999, 999), st.floats(-999, 999)), min_size=1, max_size=20))
def test_text_returns_its_points_to_the_centimetre(points):
    found, followed = read_points(write_points(points), len(points), np.zeros(2))
    assert followed and np.abs(found - points).max() <= 0.00501


@pytest.mark.parametrize(
    "text", ["1.00,0.00;", "1.00,0.00;2.0,7;3.00,5.00;", "", "1.00,0.00;2.00,0.00;3.00,0.00;4"]
)
def test_broken_text_is_counted_and_goes_on_straight(text):
    found, followed = read_points(text, 3, np.array([1.0, 0]))
    assert not followed and found.tolist() == [[1, 0], [2, 0], [3, 0]]


def test_odometry_gets_its_video_and_a_models_rationales(tmp_path, monkeypatch):
    (source := tmp_path / "drives").mkdir()
    write_tum(source / "a.txt", seconds=12)
    write_video(source / "a.mp4", greys(60), rate=5)
    asked = []

    def ask(image, request, tokens):
        asked.append((image[0, -1, 0], request))
        return "A wall is ahead.\nI turn left." if len(asked) == 1 else "A wall is ahead."

    monkeypatch.setattr(plan, "VisionLanguageModel", lambda name: ask)
    PathPlan(image_model="random/8", rationale_model="any", rationale_every=5).prepare(
        source, tmp_path / "out"
    )
    corpus = PathCorpus(tmp_path / "out")
    tracks = corpus.tracks("train")
    assert corpus.generated == ["rationales"] and corpus.image_model == "random/8"
    assert tracks.rationales == {7: "A wall is ahead. I turn left."} | dict.fromkeys(
        (12, 17), "A wall is ahead. Turn left."
    )
    assert [grey for grey, _ in asked] == pytest.approx([4 * 14, 4 * 24, 4 * 34], abs=2)
    assert "Turn left." in asked[0][1] and "0.00,0.00;" in asked[0][1]
    # Features are of two frames a second, taken at 0, 0.6, 1, 1.6 s and so on.
    assert tracks.frame[:6].tolist() == [0, 0, 1, 2, 3, 4]
    batch = PathData(str(corpus.folder), seed=0).batches("train", True)[0]
    assert {*tracks.rationales.values(), "Turn left."} == set(batch.values["rationale"])
    assert (torch.tensor(batch.values["destination"])[..., 1] > 0).all()


def test_heads_of_a_corpus_come_with_their_rendered_frames(tmp_path):
    generate_corpus(tmp_path / "motion", clips=1)
    furnish_corpus(tmp_path / "motion", rooms=1)
    film_corpus(tmp_path / "motion", "random/8", rate=0.5)
    PathPlan().prepare(tmp_path / "motion", tmp_path / "out")
    (clip,), corpus = Corpus(tmp_path / "motion").clips(), PathCorpus(tmp_path / "out")
    tracks = corpus.tracks(clip.split)
    np.testing.assert_allclose(tracks.points, clip.frames()[::12, POINT_POSITIONS][:, :2], atol=1e-6)
    np.testing.assert_allclose(tracks.video[tracks.frame[::5]], clip.stream("video").values, atol=1e-3)
    assert corpus.image_model == "random/8" and corpus.generated == ["paths", "video"]


def test_a_corpus_is_copied_unless_its_interval_is_another(tmp_path):
    crowd_corpus(tmp_path / "first")
    with pytest.raises(KineLMError, match=r"--set data\.interval=0\.4"):
        PathPlan(interval=1.0).prepare(tmp_path / "first", tmp_path / "copy")
    PathPlan().prepare(tmp_path / "first", tmp_path / "copy")
    first, copy = (PathCorpus(tmp_path / name).tracks("val") for name in ("first", "copy"))
    np.testing.assert_array_equal(first.points, copy.points)


def test_bad_corpora_are_named(tmp_path):
    with pytest.raises(KineLMError, match="not a corpus of paths"):
        PathCorpus(tmp_path)
    (tmp_path / "eth" / "train").mkdir(parents=True)
    with pytest.raises(KineLMError, match="Give one fold"):
        PathPlan().prepare(tmp_path, tmp_path / "out")
    with pytest.raises(KineLMError, match="no train path has 308 points"):
        PathData(crowd_corpus(tmp_path), steps=300).batches("train")
    (tmp_path / "val.safetensors").write_bytes(b"cut")
    with pytest.raises(KineLMError, match=r"val\.safetensors is damaged"):
        PathCorpus(tmp_path).tracks("val")
    for header, message in (("{", "is damaged"), (json.dumps({"format": 9}), "Upgrade")):
        (tmp_path / "paths.json").write_text(header)
        with pytest.raises(KineLMError, match=message):
            PathCorpus(tmp_path)


def test_ade_and_fde_each_take_their_own_best_mode():
    futures = torch.tensor([[[[0.0, 0], [3, 4]], [[0, 8], [0, 1]]]])
    assert [error.item() for error in displacement(futures, torch.zeros(1, 2, 2))] == [2.5, 1]


@pytest.mark.parametrize(
    ("fold", "windows", "errors"),
    [("eth", 364, (1.075, 2.282)), ("hotel", 1197, (0.319, 0.614)), ("zara1", 2356, (0.427, 0.952))],
)
def test_constant_velocity_has_its_known_errors(real_data, tmp_path, fold, windows, errors):
    PathPlan().prepare(real_data / "eth-ucy" / fold / "test", tmp_path)
    (batch,) = PathData(str(tmp_path), batch_size=9999).batches("train")
    found = displacement(
        constant_velocity(batch.inputs["history"]["points"], 12), torch.tensor(batch.values["waypoints"])
    )
    assert len(batch) == windows and [error.mean().item() for error in found] == pytest.approx(
        errors, abs=1e-3
    )
