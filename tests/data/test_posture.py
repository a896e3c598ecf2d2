import pytest
import torch

from kinelm.data import WindowData
from kinelm.data.augmentation import Augmentation
from kinelm.geometry import kinematics
from kinelm.geometry.skeleton import TRACKED
from kinelm.geometry.three_point import measurements, presence

ARMS, LEGS = slice(7, 15), slice(15, None)


def batch(corpus, seed=0, **settings):
    vary = Augmentation(**{"device_error": 0, "drop_trackers": 0, "join": 0} | settings)
    return WindowData(corpus, 8, augmentation=vary, earliest=4, seed=seed).batches("train", training=True)[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("change", [{"posture": 1}, {"other_arms": 1}, {"posture": 2, "other_arms": 0.5}])
def test_trackers_stay_on_a_changed_upper_body_and_the_legs_keep_their_way(generated_corpus, change, seed):
    plain, changed = batch(generated_corpus, seed).truth, batch(generated_corpus, seed, **change)
    truth, real = changed.truth, changed.truth.past_mask
    positions, rotations = (part[:, -50:] for part in measurements(changed.inputs["tracking"]["features"]))
    assert (positions - truth.past_joints[:, :, TRACKED])[real].abs().max() < 0.005
    assert (rotations - kinematics.to_world(truth.past_rotations)[:, :, TRACKED])[real].abs().max() < 0.03
    assert (truth.past_rotations - plain.past_rotations)[:, :, ARMS].abs().max() > 0.1
    # The window's frame follows the head, so the legs are compared by their distances and heights.
    legs = [each.past_joints[:, ::7, LEGS].flatten(1, 2).double() for each in (plain, truth)]
    torch.testing.assert_close(*(torch.cdist(each, each) for each in legs), atol=1e-4, rtol=0)
    torch.testing.assert_close(*(each[..., 2] for each in legs), atol=1e-4, rtol=0)


def test_arms_come_whole_from_the_window_before_or_stay(generated_corpus):
    plain, swapped = (batch(generated_corpus, other_arms=chance).truth for chance in (0, 1))
    own, now = plain.past_rotations[:, :, ARMS], swapped.past_rotations[:, :, ARMS]
    taken, kept = ((now == arms).flatten(1).all(1) for arms in (own.roll(1, 0), own))
    assert taken.any() and (taken | kept).all()
    assert (plain.past_mask.roll(1, 0) | ~plain.past_mask)[taken].all()


def test_what_was_not_tracked_stays_so(generated_corpus):
    found = [batch(generated_corpus, drop_trackers=1, posture=amount, other_arms=amount) for amount in (0, 1)]
    plain, changed = (torch.cat(presence(each.inputs["tracking"]["features"])) for each in found)
    assert plain.equal(changed) and not plain.all()
