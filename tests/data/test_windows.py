import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import VIEW

from kinelm import KineLMError
from kinelm.data import WindowData, captions
from kinelm.data.augmentation import PLAIN
from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.data.windows import collate, cut
from kinelm.geometry import skeleton, three_point
from kinelm.records import Caption, Clip

PAST, FUTURE = (10, 15), (15, 20)


@pytest.mark.parametrize(
    ("span", "side"),
    [
        ((8, 22), 0),
        ((10, 15), 0),
        ((15, 20), 1),
        ((12, 22), 1),
        ((8, 18), 0),
        ((16, 17), 1),
        ((0, 11), None),
        ((21, 30), None),
    ],
)
def test_a_caption_goes_to_the_span_that_it_overlaps_more(span, side):
    assigned = captions.assign([Caption(*span, "text")], PAST, FUTURE)
    assert tuple(map(list, assigned)) == tuple(["text"] * (side == index) for index in range(2))


def test_a_close_caption_displaces_one_about_the_whole_clip():
    assert captions.assign([Caption(0, 90, "exercises"), Caption(9, 15, "jumps")], PAST, FUTURE)[0] == {
        "jumps": 5 / 6
    }


@given(st.lists(st.tuples(st.floats(0, 25), st.floats(0.1, 25), st.sampled_from("abc")), max_size=6))
def test_no_text_describes_both_past_and_future(spans):
    past, future = captions.assign(
        [Caption(start, start + length, text) for start, length, text in spans], PAST, FUTURE
    )
    assert not set(past) & set(future)


def test_mirrored_text_swaps_sides():
    text = "Left foot, upright, rightwards, counter-clockwise then clockwise"
    assert captions.mirrored(text) == "Right foot, upright, leftwards, clockwise then counterclockwise"
    assert captions.mirrored("he left the room right away") == "he left the room right away"


def window(corpus, now, **changes):
    clip = Corpus(corpus).clips()[0]
    return collate([cut(clip, now, 0, replace(PLAIN, **changes), True, [], 0)], VIEW, {})


def test_tracking_body_and_scene_share_the_frame_of_the_last_head_pose(generated_corpus):
    batch = window(generated_corpus, 6.0)
    positions, rotations = three_point.measurements(batch.inputs["tracking"]["features"])
    torch.testing.assert_close(
        positions[:, 2:], batch.truth.past_joints[:, :, skeleton.TRACKED], atol=1e-4, rtol=0
    )
    assert positions[0, -1, 0, :2].abs().max() < 1e-6 and rotations[0, -1, 0, 0, 0] > 0.9
    assert (batch.truth.future_joints[0, 0] - batch.truth.past_joints[0, -1]).norm(dim=-1).max() < 0.6
    assert torch.cdist(batch.truth.future_joints[0].flatten(0, 1), batch.truth.obstacles[0]).min() > 0.05


def test_a_mirrored_window_is_the_mirror_image(generated_corpus):
    plain, mirrored = window(generated_corpus, 6.0), window(generated_corpus, 6.0, mirror=1)
    flip = torch.tensor([1, -1, 1])
    torch.testing.assert_close(
        mirrored.truth.future_joints, plain.truth.future_joints[:, :, skeleton.MIRRORED] * flip
    )
    torch.testing.assert_close(
        mirrored.truth.obstacles[0], plain.truth.obstacles[0] * flip, atol=1e-4, rtol=0
    )
    front, left, right = plain.truth.spatial[0].clearance
    assert mirrored.truth.spatial[0].clearance == (front, right, left)


def test_nothing_of_the_past_depends_on_what_follows(tmp_path):
    batches = []
    for ending in ("jump", "wave"):
        corpus = Corpus(tmp_path / ending, create=True)
        corpus.add(Clip("a", generate([("walk", 6), (ending, 5)])[0], "generated"))
        batches.append(collate([cut(corpus.clips()[0], 5.9, 0, PLAIN, False, [], 0)], None, {}))
    torch.testing.assert_close(batches[0].inputs, batches[1].inputs)
    torch.testing.assert_close(batches[0].values["past_motion"], batches[1].values["past_motion"])
    assert not torch.allclose(*(batch.values["future_motion"]["features"] for batch in batches))


def test_training_uses_a_caption_as_often_as_it_fits(tmp_path):
    motion, text = generate([("walk", 20)])
    Corpus(tmp_path, create=True).add(Clip("a", motion, "generated", captions=text))
    clip, strict = Corpus(tmp_path).clips()[0], replace(PLAIN, drop_captions=1)
    taught = [cut(clip, 10.0, 0, strict, False, [], seed).taught for seed in range(400)]
    assert np.mean([past is not None for past, _ in taught]) == pytest.approx(5 / 20, abs=0.06)
    assert not any(future for _, future in taught)


def test_a_short_clip_without_text_gives_what_it_has(tmp_path):
    Corpus(tmp_path, create=True).add(Clip("a", generate([("walk", 3)])[0], "generated"))
    batch = collate([cut(Corpus(tmp_path).clips()[0], 2.0, 0, PLAIN, False, [], 0)], None, {})
    assert (batch.truth.past_mask.sum(), batch.truth.future_mask.sum()) == (21, 10)
    assert batch.inputs["tracking"]["mask"].sum() == 21 and batch.values["past_text"] == [None]


def test_windows_do_not_depend_on_batch_size_or_workers(generated_corpus):
    def first(count, **settings):
        loader = iter(WindowData(generated_corpus, seed=3, **settings).train_dataloader())
        return torch.cat([next(loader).inputs["tracking"]["features"] for _ in range(count)])

    torch.testing.assert_close(first(1, batch_size=4), first(2, batch_size=2, workers=2))


def test_a_clip_survives_the_corpus_far_from_the_origin(tmp_path):
    motion, text = generate([("left", 2)])
    far = replace(motion, time=motion.time + 1.7e9, root=motion.root + np.array([5000, 0, 0]))
    Corpus(tmp_path, create=True).add(
        Clip("../a b", far, "x", captions=[Caption(1.7e9, 1.7e9 + 2, text[0].text)])
    )
    clip = Corpus(tmp_path).clips()[0].read()
    np.testing.assert_allclose(clip.motion.joints, motion.joints, atol=1e-4)
    assert (clip.name, clip.captions) == ("../a b", text)


def test_memory_does_not_grow_with_the_frames_of_a_corpus(tmp_path):
    peaks = []
    for seconds in (20, 600):
        Corpus(tmp_path / str(seconds), create=True).add(
            Clip("a", generate([("walk", seconds)])[0], "generated")
        )
        tracemalloc.start()
        WindowData(str(tmp_path / str(seconds)), batch_size=4).batches("train", training=True)[0]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_newer_or_cut_corpus_is_refused(tmp_path):
    corpus = Corpus(tmp_path, create=True)
    corpus.add(Clip("a", generate([("walk", 2)])[0], "generated"))
    frames = next(tmp_path.rglob("frames.npy"))
    frames.write_bytes(frames.read_bytes()[:999])
    with pytest.raises(KineLMError, match=r"frames\.npy is damaged"):
        corpus.clips()[0].frames()
    (tmp_path / "corpus.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(KineLMError, match="Upgrade"):
        Corpus(tmp_path)
