import json
import re
import tarfile

import numpy as np
import pybvh
import pytest
from bvh_rigs import Y_UP, Rig, degrees_between, stroll
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.io.bvh import read_bvh, read_bvh_recording
from kinelm.io.bvh.parsing import parse_bvh
from kinelm.io.bvh.reading import interpret

pytestmark = pytest.mark.filterwarnings("ignore:Gimbal lock", "ignore:.*estimated from the movement")
TRUTH = stroll()
AXIS_TURNS = Rotation.create_group("O").as_matrix().round()
ORDERS = ["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]
LIMBS = [8, 9, 12, 13, 15, 16, 19, 20]


def read(text, **options):
    return interpret(parse_bvh(text.encode(), "walk.bvh"), **options)


def assert_is_truth(recording, degrees=1.0, rotations=True):
    motion, tracking, joints = recording
    expected = TRUTH.joints[:, skeleton.COMMON]
    assert np.abs(joints - expected).max() < 1e-4
    assert np.linalg.norm(motion.joints[:, skeleton.COMMON] - expected, axis=-1).mean() < 0.003
    assert degrees_between(motion.rotations[:, LIMBS], TRUTH.rotations[:, LIMBS]).max() < 8
    if rotations:
        for found in (tracking, motion.three_points()):
            assert degrees_between(found.rotations, TRUTH.three_points().rotations).max() < degrees


def twist_bones_in_line(rig):
    for side in "LR":
        for part in ("Forearm", "Hand", "LowerLeg", "Foot"):
            rig.insert(f"{side}_{part}_roll", f"{side}_{part}", 0.5)


def twist_bones_beside(rig):
    for side, sign in (("L", 1), ("R", -1)):
        rig.chain(f"{side}_roll", f"{side}_Forearm", (0, 0, 0), (0, sign * 0.13, 0), (0, sign * 0.125, 0))
        rig.chain(f"{side}_calf", f"{side}_LowerLeg", (0, 0, -0.2), (0, 0, -0.2))


def zero_length_bones(rig):
    for child in ("L5", "L_UpperLeg", "R_UpperLeg", "L_Forearm", "R_Forearm", "Head"):
        rig.insert(f"before_{child}", child, 0)


def fingers(rig):
    for side, sign in (("L", 1), ("R", -1)):
        for k in range(5):
            rig.chain(
                f"{side}_f{k}", f"{side}_Hand", (0.02 * k - 0.04, sign * 0.08, 0), *[(0, sign * 0.03, 0)] * 3
            )


def face(rig):
    for name, place in (
        ("eye", (0.08, 0.03, 0.08)),
        ("other", (0.08, -0.03, 0.08)),
        ("jaw", (0.02, 0, 0.02)),
    ):
        rig.chain(name, "Head", place, (0.03, 0, 0))
    rig.chain("ponytail", "Head", (-0.1, 0, 0.1), *[(-0.02, 0, -0.1)] * 5)


def joint_on_top_of_head(rig):
    rig.insert("top", "crown", 0.99)


def tail(rig):
    rig.chain("tail", "Pelvis", *[(-0.2, 0, 0.02 * k) for k in range(7)])


def props(rig):
    rig.chain("sword", "R_Hand", (0, -0.08, 0), (0.9, 0, 0))
    rig.chain("shield", "L_Forearm", (0, 0.1, 0.05), (0.5, 0, 0))
    rig.chain("pack", "T8", (-0.2, 0, 0), (0, 0, 0.3))


def wings_and_skirt(rig):
    for sign in (1, -1):
        rig.chain(f"wing{sign}", "T8", (-0.1, sign * 0.05, 0), (-0.2, sign * 0.5, 0.2), (0, sign * 0.5, -0.2))
        rig.chain(f"skirt{sign}", "Pelvis", (0, sign * 0.15, 0), (0, sign * 0.1, -0.25), (0, 0, -0.25))


def few_bones(rig):
    rig.remove("L5", "T12", "L_Shoulder", "R_Shoulder", "Neck", "L_Toe", "R_Toe")


def arms_on_neck(rig):
    rig.bones["L_Shoulder"].parent = rig.bones["R_Shoulder"].parent = "Neck"


def legs_on_spine(rig):
    rig.bones["L_UpperLeg"].parent = rig.bones["R_UpperLeg"].parent = "L5"


def heels(rig):
    for side in "LR":
        rig.chain(f"{side}_heel", f"{side}_Foot", (-0.06, 0, -0.06))


def control_bones(rig):
    rig.dummy_root()
    for name in ("L_Foot", "R_Foot", "L_Hand", "R_Hand"):
        rig.add(f"ik_{name}", "world", (0, 0, 0))
        rig.bones[f"ik_{name}"].at = rig.bones[name].at
        rig.add(f"ik_{name}_end", f"ik_{name}", (0.1, 0, 0), end=True)


EXTRAS = [twist_bones_in_line, twist_bones_beside, zero_length_bones, fingers, face, tail, props, heels]
EXTRAS += [wings_and_skirt, joint_on_top_of_head, control_bones]


@pytest.mark.parametrize("change", [*EXTRAS, few_bones, arms_on_neck, legs_on_spine, Rig.dummy_root])
def test_structure_is_recognised_without_names(change):
    change(rig := Rig(TRUTH))
    assert_is_truth(read(rig.text(rng=np.random.default_rng(0))))


@given(
    st.lists(st.sampled_from(EXTRAS), unique=True, max_size=5),
    st.sampled_from([1, 0.01, 0.001, 0.0254, 0.0254 / 0.45]),
    st.sampled_from([Y_UP, np.eye(3)]),
    st.sampled_from(ORDERS),
    st.sampled_from([0, 45, 90]),
    st.booleans(),
)
def test_any_mixture_gives_the_same_motion(extras, unit, axes, order, arms, positions):
    rig = Rig(TRUTH)
    for change in extras:
        change(rig)
    rig.lower_arms(arms)
    assert_is_truth(read(rig.text(axes, unit, order, np.random.default_rng(arms), positions)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "degrees"), [("along the bones", 1), ("any", 25), ("any, with a T-pose", 1)]
)
def test_joint_axes_do_not_matter(seed, kind, degrees):
    rig, rng = Rig(TRUTH), np.random.default_rng(seed)
    for name in skeleton.NAMES:
        aligned = kind == "along the bones"
        rig.reorient(
            name,
            AXIS_TURNS[rng.integers(24)] if aligned else Rotation.from_quat(rng.normal(size=4)).as_matrix(),
        )
    assert_is_truth(read(rig.text(rng=rng, t_pose="T-pose" in kind)), degrees)


@given(st.lists(st.floats(0.8, 1.25), min_size=7, max_size=7))
def test_unusual_proportions_are_recognised(factors):
    odd = stroll()
    odd.offsets[:] *= np.array(factors)[
        [0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 3, 3, 4, 4, 0, 5, 6, 6, 0, 5, 6, 6], None
    ]
    joints = read(Rig(odd).text(), floor=0).joints
    assert np.abs(joints - odd.joints[:, skeleton.COMMON]).max() < 1e-4


def test_positions_agree_with_an_independent_reader(tmp_path):
    (path := tmp_path / "walk.bvh").write_text(Rig(TRUTH).text(order="YZX"))
    theirs = pybvh.read_bvh_file(path)
    columns = [theirs.joint_names.index(skeleton.NAMES[joint]) for joint in skeleton.COMMON]
    motion, _, joints = read_bvh_recording(path)
    assert np.allclose(
        motion.frame.from_library(joints), theirs.joint_positions()[:, columns] / 100, atol=1e-6
    )
    assert np.allclose(read_bvh(path).time, TRUTH.time)


def test_an_added_first_pose_is_dropped_and_the_clock_kept():
    recording = read(Rig(TRUTH).text(t_pose=True))
    assert_is_truth(recording)
    assert np.allclose(recording.motion.time, TRUTH.time + 1 / 30)


def test_a_still_t_pose_is_the_identity():
    still = stroll(3)
    still.rotations[:] = 0, 0, 0, 1
    assert degrees_between(read(Rig(still).text()).motion.rotations, still.rotations).max() < 1


def test_wrists_that_are_end_sites_have_no_rotation():
    rig = Rig(TRUTH)
    rig.remove("L_tip", "R_tip")
    rig.bones["L_Hand"].end = rig.bones["R_Hand"].end = True
    recording = read(rig.text())
    assert_is_truth(recording, rotations=False)
    assert np.isnan(recording.tracking.rotations).all((0, 2)).tolist() == [False, True, True]


def test_a_thigh_that_a_solver_flips_for_a_frame_stays_put():
    rig = Rig(TRUTH)
    rig.bones["L_UpperLeg"].turned[20] = rig.bones["L_UpperLeg"].turned[20] @ np.diag([-1, -1, 1])
    assert_is_truth(read(rig.text()))


@pytest.mark.parametrize("lift", [-0.9, 2.5])
def test_a_floor_away_from_zero_is_found_or_given(lift):
    text = Rig(TRUTH).text(lift=lift)
    assert read(text).motion.frame.floor == pytest.approx(lift, abs=0.02)
    assert_is_truth(read(text, floor=lift))


def test_an_odd_unit_is_announced_and_can_be_given():
    text = Rig(TRUTH).text(unit=0.004)
    with pytest.warns(UserWarning, match="--units"):
        assert_is_truth(read(text))
    assert_is_truth(read(text, units="0.004"))
    with pytest.raises(KineLMError, match="--units m"):
        read(text, units="m")


@pytest.mark.parametrize("up", ["x", "-y", "-z"])
def test_any_axis_can_be_up(up):
    axes = next(turn for turn in AXIS_TURNS if turn["xyz".index(up[-1]), 2] == (-1 if "-" in up else 1))
    for options in ({}, {"up": up}):
        heights = read(Rig(TRUTH).text(axes), **options).joints[..., 2]
        assert np.allclose(heights, TRUTH.joints[:, skeleton.COMMON, 2], atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*up may be")
def test_lying_on_the_floor_is_not_standing_on_another_axis():
    lying = stroll(3)
    lying.rotations[:] = 0, 0, 0, 1
    lying.rotations[:, 0], lying.root[:] = Rotation.from_rotvec([0, -90, 0], True).as_quat(), (-1, 0, 0.07)
    assert read(Rig(lying).text()).joints[..., 2].max() < 0.1


def test_a_joint_map_overrides(tmp_path):
    text = Rig(TRUTH).text()
    (path := tmp_path / "map.json").write_text(json.dumps({"Head": "Neck"}, indent="\t"), "utf-8-sig")
    assert np.allclose(read(text, joint_map=path).joints[:, 0], TRUTH.joints[:, 5], atol=1e-4)
    swapped = read(text, joint_map={"left_wrist": "R_Hand"}).joints
    assert np.allclose(swapped[:, 4:7], TRUTH.joints[:, 8:11], atol=1e-4)
    for wrong, message in [({"head": "Hed"}, "no joint 'Hed'.*Head"), ({"nose": "Head"}, "not a role")]:
        with pytest.raises(KineLMError, match=message):
            read(text, joint_map=wrong)


def test_a_joint_map_admits_proportions_that_are_refused():
    ape = stroll()
    ape.offsets[[9, 10, 13, 14]] *= 1.8
    with pytest.raises(KineLMError, match="--joint-map"):
        read(text := Rig(ape).text())
    parts = dict(
        shoulder="UpperArm", elbow="Forearm", wrist="Hand", hip="UpperLeg", knee="LowerLeg", ankle="Foot"
    )
    roles = {
        f"{side}_{role}": f"{side[0].upper()}_{part}"
        for side in ("left", "right")
        for role, part in parts.items()
    }
    assert np.allclose(read(text, joint_map=roles).joints, ape.joints[:, skeleton.COMMON], atol=1e-4)


def creature(kind):
    rig = Rig(TRUTH)
    rig.remove(*[name for name in rig.bones if name != "Pelvis"])
    rig.chain("back", "Pelvis", *[(0.15, 0, 0)] * 4, (0.1, 0, 0.12), (0.08, 0, 0.08), (0.2, 0, 0))
    for sign in (1, -1) if kind == "dog" else ():
        rig.chain(
            f"hind{sign}",
            "Pelvis",
            (0, sign * 0.08, 0),
            (0.1, 0, -0.25),
            (-0.15, 0, -0.2),
            (0, 0, -0.17),
            (0.06, 0, 0),
        )
        rig.chain(
            f"fore{sign}",
            "back3",
            (0, sign * 0.08, 0),
            (-0.08, 0, -0.2),
            (0, 0, -0.24),
            (0.02, 0, -0.12),
            (0.06, 0, 0),
        )
    for k in range(5) if kind == "hand" else ():
        rig.chain(
            f"finger{k}", "Pelvis", (0.08, 0.02 * k, 0), (0.04, 0, -0.01), (0.03, 0, -0.02), (0.01, 0, -0.02)
        )
    return rig


@pytest.mark.parametrize("kind", ["snake", "dog", "hand"])
def test_other_creatures_are_refused(kind):
    with pytest.raises(KineLMError, match=r"walk\.bvh.*not recognised as humanoid"):
        read(creature(kind).text())


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "Take 7\n\n" + text.replace(" ", "\t").replace("\n", " \n\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("\n{", " {").lower(),
        lambda text: text + text.splitlines()[-1],
    ],
)
def test_other_ways_of_saving_read_the_same(resave):
    text = Rig(TRUTH).text()
    assert np.array_equal(read(resave(text)).joints, read(text).joints)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not a BVH file"),
        (lambda text: text[:900], "no MOTION"),
        (lambda text: text[:-40], "line 192: a frame must be 72"),
        (lambda text: text[: text.rindex(" ")] + " nan", "line 192"),
        (lambda text: "\n".join(text.splitlines()[:-9]), "51 of its 60 frames"),
        (lambda text: "\n".join(text.splitlines()[:-60]), "no frames"),
        (lambda text: text.replace("Frames: 60", "Frames: 6"), "60 rows"),
        (lambda text: text.replace("Frames: 60", "Frames: 999999999"), "2,000,000"),
        (lambda text: text.replace("0.033333\n", "0\n", 1), "Frame Time 0"),
        (lambda text: text.replace("Xrotation", "Wrotation", 1), "line 5"),
        (lambda text: text.replace("}\nMOTION", "MOTION"), "closing brace"),
        (lambda text: text.replace("JOINT", "JOINT a {\n" * 200 + "JOINT", 1), "100 deep"),
        (lambda text: text.replace("JOINT", "JOINT a { }\n" * 3000 + "JOINT", 1), "2,000 joints"),
        (lambda text: re.sub("OFFSET.*", "OFFSET 0 0 0", text), "not recognised"),
    ],
)
def test_bad_files_are_named_with_the_place(damage, message):
    text = Rig(TRUTH).text()
    with pytest.raises(KineLMError, match=r"walk\.bvh.*" + message.replace("192", str(text.count("\n")))):
        read(damage(text))


def test_recorded_rigs_match_their_own_joint_names(real_data):
    paths = sorted(real_data.glob("formats/*/*.bvh"))
    assert len(paths) >= 14
    for path in paths:
        motion, tracking, joints = read_bvh_recording(path)
        bvh = parse_bvh(path.read_bytes(), path.name)
        own = bvh.pose(bvh.values[-1:], range(len(bvh.names)))[0][0]
        own, found = own - own[0], motion.frame.from_library(tracking.positions[-1])
        patterns = "head$", "(left|^l|_l_)(hand|wrist)$|hand_l$", "(right|^r|_r_)(hand|wrist)$|hand_r$"
        named = np.array(
            [
                next(p for n, p in zip(bvh.names, own, strict=True) if re.search(x, n.lower()))
                for x in patterns
            ]
        )
        shapes = [(points - points[0]) / np.linalg.norm(points - points[0]) for points in (named, found)]
        assert np.allclose(*shapes, atol=1e-6), path.name
        error = np.linalg.norm(motion.joints[:, skeleton.COMMON] - joints, axis=-1).mean()
        assert error < (0.015 if "kinect" in path.name else 0.005), path.name
        assert 0.6 < joints[:, 0, 2].max() < 2, path.name


def test_cmu_head_and_wrists_keep_the_files_own_rotations(real_data):
    with tarfile.open(next(real_data.glob("cmu/*.tar.xz")), "r|*") as tar:
        bvh = parse_bvh(tar.extractfile(next(entry for entry in tar if entry.isfile())).read(), "cmu")
    tracked = [bvh.names.index(name) for name in ("Head", "LeftHand", "RightHand")]
    own = Y_UP.T @ bvh.pose(bvh.values, [], tracked)[1].reshape(-1, 3, 3) @ Y_UP
    ours = interpret(bvh).motion.three_points().rotations.reshape(-1, 4)
    assert degrees_between(ours, Rotation.from_matrix(own).as_quat()).max() < 0.01
