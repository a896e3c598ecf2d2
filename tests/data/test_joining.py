import numpy as np
import pytest

from kinelm.data import WindowData
from kinelm.data.augmentation import Augmentation
from kinelm.data.corpus import RATE, Corpus
from kinelm.data.generated import generate
from kinelm.data.joining import LENGTH, Joiner
from kinelm.geometry.skeleton import FEET, TRACKED
from kinelm.geometry.three_point import measurements
from kinelm.records import Caption, Clip


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    corpus = Corpus(tmp_path_factory.mktemp("short"), create=True)
    for name, plan, split in [
        ("a", [("walk", 4)], "train"),
        ("b", [("left", 3.5)], "train"),
        ("long", [("walk", 13)], "train"),
        ("held", [("right", 4)], "val"),
    ]:
        motion = generate(plan)[0]
        corpus.add(Clip(name, motion, "generated", split, captions=[Caption(0, motion.time[-1], name)]))
    return corpus


def test_a_chain_is_long_and_as_smooth_as_its_clips_with_trackers_on_its_body(corpus):
    clips = corpus.clips("train")
    first, chain = clips[0].read(), Joiner(clips).chain(0, 0).read()
    assert chain.motion.time[-1] >= LENGTH - 1
    np.testing.assert_allclose(chain.motion.joints[: 2 * RATE], first.motion.joints[: 2 * RATE], atol=1e-4)
    steps = [np.linalg.norm(np.diff(clip.motion.joints, axis=0), axis=-1).max() for clip in (first, chain)]
    assert steps[1] < 1.5 * steps[0]
    np.testing.assert_allclose(chain.tracking.positions, chain.motion.joints[:, TRACKED], atol=1e-4)
    edges = np.array([(caption.start, caption.end) for caption in chain.captions])
    np.testing.assert_allclose(edges.ravel()[1:-1:2], edges.ravel()[2::2], atol=1e-6)
    assert edges[0, 0] == 0 and edges[-1, 1] == pytest.approx(chain.motion.time[-1], abs=0.04)


def test_a_long_clip_stays_as_it_is(corpus):
    clips = corpus.clips("train")
    assert Joiner(clips).chain(2, 0) is clips[2]


def test_joins_draw_on_the_training_split_alone_and_repeat_exactly(corpus):
    def batch():
        data = WindowData(corpus.folder, 48, augmentation=Augmentation(join=1), seed=0)
        return data.batches("train", training=True)[0].truth

    truth = batch()
    assert {text for texts in truth.past_text + truth.future_text for text in texts} == {"a", "b", "long"}
    assert (truth.future_joints == batch().future_joints).all()


def test_trackers_stay_on_a_body_whose_proportions_change(corpus):
    def batch(proportions):
        vary = Augmentation(device_error=0, drop_trackers=0, proportions=proportions)
        return WindowData(corpus.folder, 8, augmentation=vary, seed=0).batches("train", training=True)[0]

    plain, changed = batch(0), batch(0.05)
    assert (changed.offsets - plain.offsets).abs().max() > 0.01
    measured, truth = measurements(changed.inputs["tracking"]["features"])[0][:, -50:], changed.truth
    assert (measured - truth.past_joints[:, :, TRACKED])[truth.past_mask].abs().max() < 0.005
    assert (truth.past_joints - plain.truth.past_joints)[..., 2][:, :, FEET].abs().max() < 0.03
