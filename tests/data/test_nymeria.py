import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from nymeria_builder import build_nymeria, build_sequence, stroll, write_narration
from scipy.spatial.transform import Rotation

from kinelm.data.captions import assign
from kinelm.data.corpus import Corpus
from kinelm.data.image_models import load_image_model
from kinelm.data.importers.nymeria import prepare_nymeria
from kinelm.data.importers.nymeria.alignment import rigid, solve_mount
from kinelm.data.importers.nymeria.clocks import matching_offset
from kinelm.data.importers.nymeria.split import Entry, choose_split
from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import TRACKED
from kinelm.io.poses import Poses

TRAJECTORY = "mps/slam/closed_loop_trajectory.csv"


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return build_nymeria(tmp_path_factory.mktemp("raw"), [stroll(11, seed) for seed in range(2)])


@pytest.fixture
def sequence(raw, tmp_path):
    return shutil.copytree(raw[0].folder, tmp_path / "raw" / raw[0].folder.name)


def prepared(folder, out, **options):
    report = prepare_nymeria(folder, out, **{"features": None} | options)
    return [clip.read() for clip in Corpus(out).clips()], report


def assert_recovers(clip, built):
    """Within 15 mm, as the suit's drift biases the mount, and apart from the estimated floor."""
    truth = built.motion.sample(clip.motion.time).joints - built.motion.root[0] * (1, 1, 0)
    lift = (clip.motion.joints - truth)[..., 2].mean()
    assert abs(lift) < 0.04
    np.testing.assert_allclose(clip.motion.joints - (0, 0, lift), truth, atol=0.015)
    np.testing.assert_allclose(clip.tracking.positions - (0, 0, lift), truth[:, TRACKED], atol=0.015)
    assert [(c.start, c.end) for c in clip.captions] == [
        pytest.approx((t, t + 5), abs=0.003) for t in (0.2, 5.2)
    ]
    return built.motion.root[0] * (1, 1, 0) - (0, 0, lift)


def test_body_devices_text_and_points_share_one_clock_and_world(raw, tmp_path):
    (clip,), _ = prepared(raw[0].folder, tmp_path)
    origin = assert_recovers(clip, raw[0])
    np.testing.assert_allclose(clip.scenes[0].points + origin, raw[0].points, atol=0.015)
    truth = raw[0].motion.sample(clip.motion.time).three_points()
    assert np.abs((clip.tracking.rotations * truth.rotations).sum(-1)).min() > 0.9999


def test_clocks_and_frames_come_from_a_real_vrs(real_data, tmp_path):
    pytest.importorskip("projectaria_tools")
    built = build_sequence(tmp_path / "raw", stroll(11), real=real_data / "aria-sample", vrs=True)
    (clip,), report = prepared(built.folder, tmp_path / "out", features="random/8")
    assert_recovers(clip, built)
    assert "timecode" not in str(report)
    assert clip.streams["video"].time == pytest.approx([280.5917 - 278], abs=1e-3)


def test_features_land_upright_on_points_in_front_and_never_early(raw, tmp_path):
    (clip,), _ = prepared(raw[0].folder, tmp_path, features="random/32")
    scene, video = clip.scenes[0], clip.streams["video"]
    np.testing.assert_allclose(video.time, np.arange(0.1, 11, 0.5), atol=0.003)
    head = clip.tracking.sample(scene.seen_at.astype(float))
    seen = Rotation.from_quat(head[1][:, 0]).inv().apply(scene.points - head[0][:, 0])
    assert (seen[:, 0] > 0).all()
    colours = [np.full((8, 8, 3), colour, np.uint8) for colour in ((255, 20, 0), (0, 20, 255))]
    red, blue = load_image_model("random/32")(colours)[0]
    elevation, redder = seen[:, 2] / np.linalg.norm(seen, axis=1), scene.features @ (red - blue) > 0
    assert redder[elevation > 0.35].all() and not redder[elevation < -0.3].any()


def test_questions_are_asked_at_the_times_of_their_frames(raw, tmp_path, monkeypatch):
    def ask(image, request, tokens):
        return "sofa" if request.startswith("Name") else "red"

    monkeypatch.setattr("kinelm.data.questions._load", lambda name: ask)
    (clip,), _ = prepared(raw[0].folder, tmp_path, features="random/8", questions="any")
    assert clip.generated == ("questions",)
    assert {round(question.time, 2) for question in clip.questions} <= {0.1, 5.1, 10.1}


def test_text_is_not_paired_across_a_gap(sequence, tmp_path):
    write_narration(sequence, [(0, 4, "first"), (8, 11, "second"), (40, 45, "late"), (5, 5, "empty")])
    (clip,), report = prepared(sequence, tmp_path / "out")
    assert [caption.text for caption in clip.captions] == ["first", "second"]
    assert assign(clip.captions, (0, 4), (4, 9)) == ({"first": pytest.approx(1, abs=0.01)}, {})
    assert "1 of 3 rows" in str(report) and "gaps of over 1 s in the posture narration: 1" in str(report)


def test_a_flight_of_stairs_makes_two_clips_with_their_own_floors(tmp_path):
    motion = stroll(18)
    motion = replace(motion, root=motion.root + np.outer(np.clip(motion.time - 7, 0, 4) * 0.7, [0, 0, 1]))
    clips, _ = prepared(build_sequence(tmp_path / "raw", motion, video=False).folder, tmp_path / "out")
    assert [clip.motion.time[-1] for clip in clips] == pytest.approx([9, 9], abs=0.3)
    assert [np.median(clip.tracking.positions[:, 0, 2]) for clip in clips] == pytest.approx(
        [1.53] * 2, abs=0.06
    )


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


def rewrite_body(folder, key, change):
    with np.load(folder / "body/xdata.npz") as file:
        arrays = dict(file)
    np.savez(folder / "body/xdata.npz", **arrays | {key: change(arrays[key])})


DAMAGE = {
    "xdata.npz is missing": lambda f: (f / "body/xdata.npz").unlink(),
    "xdata.npz: cannot be read": lambda f: rewrite(f / "body/xdata.npz", lambda data: data[:9999]),
    "such as SMPL": lambda f: rewrite_body(f, "segment_tXYZ", lambda values: values[:, :66]),
    "frames are missing": lambda f: rewrite_body(f, "timestamps_us", lambda t: t + 10**6 * (t > t[999])),
    "usual order": lambda f: rewrite_body(f, "segment_qWXYZ", lambda q: np.c_[q[:, :60], q[::-1, 60:]]),
    "--allow-missing wrists": lambda f: shutil.rmtree(f / "recording_lwrist"),
    "world differs": lambda f: rewrite(
        f / "recording_rwrist" / TRAJECTORY, lambda d: d.replace(b"cafe", b"beef")
    ),
    "cut short": lambda f: rewrite(f / "recording_head" / TRAJECTORY, lambda data: data[:-200]),
    "--allow-missing points": lambda f: rewrite(next(f.rglob("*.gz")), lambda data: data[:999]),
    "not those of the head device": lambda f: write_narration(f, [(200, 205, "a"), (205, 210, "b")]),
    "names no location": lambda f: (f / "metadata.json").write_text("{}"),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_bad_sequence_says_why(sequence, tmp_path, reason):
    DAMAGE[reason](sequence)
    with pytest.raises(KineLMError, match=f"no sequence that can be read.*{reason}"):
        prepared(sequence.parent, tmp_path / "out")


def test_a_partial_sequence_is_skipped_unless_allowed(raw, sequence, tmp_path):
    shutil.copytree(raw[1].folder, sequence.parent / raw[1].folder.name)
    shutil.rmtree(sequence / "recording_lwrist")
    shutil.rmtree(sequence / "narration")
    _, report = prepared(sequence.parent, tmp_path / "out")
    assert (report.added, [name for name, _ in report.skipped]) == (1, [sequence.name])
    (clip, _), _ = prepared(sequence.parent, tmp_path / "out", allow_missing="wrists,narration")
    assert np.isnan(clip.tracking.positions[0, :, 0]).tolist() == [False, True, False] and not clip.captions


def test_shards_workers_and_resuming_give_one_corpus(raw, tmp_path):
    source = raw[0].folder.parent
    assert prepare_nymeria(source, tmp_path / "a", features=None, workers=2).added == 2
    added = [
        prepare_nymeria(source, tmp_path / "b", features="none", shard=s).added for s in ("2/2", "1/1", "1/2")
    ]
    assert added == [1, 1, 0]
    assert [c.digest for c in Corpus(tmp_path / "a").clips()] == [
        c.digest for c in Corpus(tmp_path / "b").clips()
    ]
    assert sorted(json.loads((tmp_path / "b/nymeria-split.json").read_text()).values()) == ["train", "val"]
    assert prepare_nymeria(source, tmp_path / "b", features=None, max_points=9, shard="1/2").added == 1
    with pytest.raises(KineLMError, match="--shard"):
        prepare_nymeria(source, tmp_path / "b", shard="0/2")


def test_the_split_is_four_to_one_in_each_stratum_and_keeps_partners_together():
    rng, scripts = np.random.default_rng(0), ["S7-Cooking", "S2-Where_is_X", "S4-Other"]
    places = rng.integers(46, size=600)
    entries = [Entry(f"a_{n}", f"Loc_{p}", scripts[(p + (n % 5 == 0)) % 3]) for n, p in enumerate(places)]
    split = choose_split(entries, {})
    assert choose_split(entries[::-1], {}) == split and set(split.values()) == {"train", "val", "test"}
    for script in scripts:
        counts = Counter(split[entry.location] for entry in entries if entry.script == script)
        assert counts["train"] / counts.total() == pytest.approx(0.8, abs=0.05)
    ours, theirs = (next(e for e in entries if split[e.location] == name) for name in ("train", "test"))
    linked = choose_split([*entries, replace(ours, name="b", partner=theirs.name[2:])], {})
    assert linked[ours.location] == linked[theirs.location]
    early = choose_split(entries[:20], {})
    assert early.items() <= choose_split(entries, early).items()


def test_without_drift_the_mount_is_exact(raw):
    head = raw[0].motion.three_points()
    world_head = rigid(head.positions[:, 0], head.rotations[:, 0])
    mount, elsewhere = rigid([0.15, 0.02, 0.05], [0.3, 0.5, -0.2, 0.8]), rigid([4, 2, 1], [0, 0, 0.6, 0.8])
    found = solve_mount(world_head * mount, elsewhere * world_head, raw[0].folder)
    np.testing.assert_allclose(found.as_matrix(), mount.inv().as_matrix(), atol=1e-3)


def test_unrelated_motion_settles_no_clock_and_no_mount(raw):
    ours, theirs = (built.motion.three_points() for built in raw)
    ours, theirs = (Poses(t.time, t.positions[:, 0], t.rotations[:, 0]) for t in (ours, theirs))
    assert matching_offset(ours._replace(time=ours.time + 700.123), ours) == pytest.approx(-700.123, abs=1e-3)
    assert matching_offset(ours, theirs) is None
    with pytest.raises(KineLMError, match="do not move as one"):
        solve_mount(rigid(*ours[1:]), rigid(*theirs[1:]), raw[0].folder)
