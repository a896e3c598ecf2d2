import numpy as np
import pytest
from group_cases import walkers

from kinelm.data.generated import generate
from kinelm.errors import KineLMError
from kinelm.io.bvh import write_bvh
from kinelm.io.keypoints import Reading, read_group
from kinelm.records.group import Group
from kinelm.records.keypoints import LAYOUTS


def saved(path, **arrays):
    np.savez(path, **arrays)
    return path


def test_units_axes_and_absence_are_found(tmp_path):
    group = walkers()
    y_up_cm = np.roll(group.keypoints, -1, -1) * 100
    y_up_cm[0, :10], y_up_cm[1, -5:] = 0, np.nan
    np.save(tmp_path / "a.npy", y_up_cm)
    read = read_group(tmp_path / "a.npy", Reading(fps=30))
    assert read.names == ("P1", "P2", "P3") and (~read.present).sum(1).tolist() == [10, 5, 0]
    np.testing.assert_allclose(read.keypoints[read.present], group.keypoints[read.present], atol=1e-9)


def test_files_of_unequal_rate_and_layout_are_resampled_onto_one_clock(tmp_path):
    group = walkers(2)
    body = group.in_layout(LAYOUTS["body13"]).keypoints
    files = [
        saved(tmp_path / "ann.npz", keypoints=group.keypoints[0], fps=30),
        saved(tmp_path / "bo.npz", keypoints=body[1, 30::2], time=group.time[30::2]),
    ]
    read = read_group(files).in_layout(LAYOUTS["body13"])
    assert read.names == ("ann", "bo") and read.present.sum(1).tolist() == [61, 31]
    np.testing.assert_allclose(read.keypoints[read.present], body[read.present], atol=0.02)


def test_bvh_files_keep_their_shared_world(tmp_path):
    motion, _ = generate([("walk", 1)])
    write_bvh(motion, tmp_path / "a.bvh")
    motion.root[:, 1] += 2
    write_bvh(motion, tmp_path / "b.BVH")
    read = read_group([tmp_path / "a.bvh", tmp_path / "b.BVH"], names=["x", "y"])
    assert read.names == ("x", "y")
    np.testing.assert_allclose(np.linalg.norm(np.diff(read.keypoints, axis=0), axis=-1), 2, atol=1e-3)


def test_nobody_is_seen_in_a_gap_of_the_clock():
    group = Group(np.array([0, 0.1, 0.2, 5, 5.1]), np.ones((1, 5, 1, 2)), ("dot",), ("a",))
    assert group.sample(np.array([-1, 0.05, 3, 5, 6])).present.tolist() == [[False, True, False, True, False]]


BODY = walkers(1, 0.2).keypoints[0]


@pytest.mark.parametrize(
    "files, message",
    [
        (
            [{"keypoints": BODY, "time": np.arange(7)}, {"keypoints": BODY, "time": np.arange(7) + 9}],
            "not overlap",
        ),
        ([{"keypoints": BODY[:, :19], "fps": 30}], "layout of its 19 keypoints is not known"),
        ([{"keypoints": BODY[:, :17], "fps": 30}], "Give --layout"),
        ([{"keypoints": BODY, "fps": 30, "layout": "smpl22"}], "has 23 keypoints, and its layout 22"),
        ([{"keypoints": BODY, "fps": 30, "layout": "openpose"}], "'openpose' is not known"),
        ([{"keypoints": BODY}], "--fps"),
        ([{"keypoints": np.roll(BODY, 1, 1), "fps": 30}], "not human in this order"),
        ([{"keypoints": BODY[:, :13], "fps": 30}], "not human in this order"),
        ([{"keypoints": BODY * (1, -1, 1), "fps": 30}], "left-handed"),
        ([{"keypoints": [BODY, BODY], "fps": 30, "names": ["a", " "]}], "name is empty"),
        ([{"keypoints": BODY * np.nan, "fps": 30}], "nobody is seen"),
        ([{"keypoints": BODY[:0], "fps": 30}], "1 to 200 people"),
        ([{"keypoints": np.ones((300, 4, 13, 2)), "fps": 30}], "people are the first axis"),
        ([{"keypoints": np.abs(BODY) * (300, 300, 0.1), "fps": 30}], "confidence"),
        ([{"keypoints": BODY[:, :2], "fps": 30, "layout": ["a", "b"]}], "Give --up, and --units"),
        ([{"keypoints": BODY, "fps": 30}, {"keypoints": BODY[..., :2], "fps": 30}], "one is 2D"),
        ([{"keypoints": [BODY, BODY], "fps": 30, "names": ["a", "A"]}], "name of their own"),
        ([{"keypoints": BODY, "names": np.array([{}])}], "not a file of plain NumPy arrays"),
    ],
)
def test_bad_input_is_named(tmp_path, files, message):
    with pytest.raises(KineLMError, match=message):
        read_group([saved(tmp_path / f"{number}.npz", **arrays) for number, arrays in enumerate(files)])
