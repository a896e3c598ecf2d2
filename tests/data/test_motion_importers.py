import shutil

import numpy as np
import pytest
from bvh_rigs import Y_UP, Rig, degrees_between, stroll

from kinelm.data import WindowData
from kinelm.data.corpus import Corpus
from kinelm.data.importers.bvh import prepare_bvh
from kinelm.data.importers.humanml3d import prepare_humanml3d
from kinelm.data.importers.joints import prepare_joints
from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.io.joints import motion_from_joints
from kinelm.records import Caption

TRUTH = stroll(61)
SMPL = [0, 19, 15, 1, 20, 16, 2, 21, 17, 4, 22, 18, 5, 11, 7, 6, 12, 8, 13, 9, 14, 10]
INDEX = "trial,subject,split,description,wrist_rotations,Variant\n"
INDEX += "a,1,train,walk,,old\nb,2,val,Unknown,no,\nc,3,test,turn,yes,\n"
CAPTIONS = 'trial,start_s,end_s,caption\na,0.5,9,"walks, then turns"\nghost,0,1,jumps\n'


def stored(folder):
    return {clip.name: clip for clip in Corpus(folder).clips()}


@pytest.fixture
def walks(tmp_path):
    (folder := tmp_path / "walks").joinpath("bvh").mkdir(parents=True)
    text = Rig(TRUTH).text()
    for name, content in {
        "a.bvh": text,
        "b.BVH": text,
        "c.bvh": text,
        "bad.bvh": text[:99],
        "._a.bvh": "",
    }.items():
        (folder / "bvh" / name).write_text(content)
    (folder / "index.csv").write_text(INDEX)
    (folder / "captions.csv").write_text(CAPTIONS)
    return folder


def test_bvh_folder_with_tables(walks, tmp_path):
    report = prepare_bvh(walks, tmp_path / "corpus", weight=0.5)
    assert (report.added, [name for name, _ in report.skipped]) == (3, ["bad"])
    assert "ghost" in str(report)
    a, b, c = stored(tmp_path / "corpus").values()
    assert (a.source, a.subject, a.weight, [a.split, b.split, c.split]) == (
        "walks",
        "1",
        0.5,
        ["train", "val", "test"],
    )
    assert (a.variant, a.read().variant, b.variant) == ("old", "old", "")
    assert WindowData(tmp_path / "corpus").batches("train")[0].rigs == ["walks/old"]
    assert a.captions == [Caption(0.5, 2, "walks, then turns")]
    assert (b.captions, c.captions) == ([], [Caption(0, 2, "turn")])
    assert np.isnan(b.read().tracking.rotations).any((0, 2)).tolist() == [False, True, True]
    assert np.abs(a.read().motion.joints + TRUTH.root[0] * (1, 1, 0) - TRUTH.joints).mean() < 0.002


@pytest.mark.parametrize("form", ["zip", "gztar", "archive in the folder", "spreadsheet tables"])
def test_every_form_gives_the_same_corpus(walks, tmp_path, form):
    prepare_bvh(source := walks, tmp_path / "plain")
    if form == "archive in the folder":
        shutil.make_archive(walks / "all", "xztar", walks, "bvh")
        shutil.rmtree(walks / "bvh")
    elif form == "spreadsheet tables":
        (walks / "index.csv").write_text(
            "Takes\n\n" + INDEX.replace(",", ";").replace("a;1;train", "A.bvh;1;Train"), "utf-8-sig"
        )
        (walks / "captions.csv").write_text(
            "Caption;Trial;Start (s);End (s)\r\nwalks, then turns;a;0,5;\r\n;;;\r\n"
        )
    else:
        source = shutil.make_archive(tmp_path / "walks", form, tmp_path, "walks")
    prepare_bvh(source, tmp_path / "other")
    plain, other = ({n: clip.digest for n, clip in stored(tmp_path / f).items()} for f in ("plain", "other"))
    assert plain == other


def test_a_second_data_set_is_added_and_is_all_train(walks, tmp_path):
    prepare_bvh(walks, tmp_path / "corpus")
    assert "every clip is in train" in str(prepare_bvh(walks / "bvh", tmp_path / "corpus", name="more"))
    assert len(Corpus(tmp_path / "corpus").clips("train")) == 4


@pytest.mark.parametrize(
    ("table", "content", "message"),
    [
        ("index.csv", "trial,split\na,tset\n", "index.csv, line 2: split"),
        ("index.csv", "trial,split\na,test\na,train\n", "line 3.*twice"),
        ("index.csv", "file,split\na,test\n", "'trial'"),
        ("captions.csv", "trial,start_s,end_s,caption\na,2,1,x\n", "captions.csv, line 2"),
    ],
)
def test_bad_tables_stop_before_anything_is_written(walks, tmp_path, table, content, message):
    (walks / table).write_text(content)
    with pytest.raises(KineLMError, match=message):
        prepare_bvh(walks, tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()


def test_a_trial_without_a_split_never_falls_into_train(walks, tmp_path):
    (walks / "index.csv").write_text("trial,split\na,test\nb,\n")
    assert prepare_bvh(walks, tmp_path / "corpus").added == 1


@pytest.mark.parametrize(
    ("name", "message"), [("x.zip", "damaged"), ("x.tar.gz", "damaged"), ("x.txt", "no clip")]
)
def test_unusable_sources_are_refused(tmp_path, name, message):
    (tmp_path / name).write_text("nothing")
    with pytest.raises(KineLMError, match=message):
        prepare_bvh(tmp_path / name, tmp_path / "corpus")


@pytest.mark.parametrize("order", [SMPL, [*SMPL, 14, 10], list(range(23))])
@pytest.mark.parametrize(("axes", "scale"), [(Y_UP, 1), (np.eye(3), 1000)])
def test_positions_alone_give_the_joints_and_the_twist_of_bent_limbs(order, axes, scale):
    motion = motion_from_joints(TRUTH.joints[:, order] @ axes.T * scale, fps=30)
    assert np.abs(motion.joints - TRUTH.joints)[:, skeleton.COMMON].max() < 0.005
    limbs = [8, 9, 12, 13, 15, 16, 17, 19, 20, 21]
    assert degrees_between(motion.rotations[:, limbs], TRUTH.rotations[:, limbs]).mean() < 4
    assert degrees_between(motion.rotations[1:], motion.rotations[:-1]).max() < 25


@pytest.mark.parametrize(
    ("joints", "options", "message"),
    [
        (TRUTH.joints, {}, "--fps"),
        (TRUTH.joints, {"time": -TRUTH.time}, "increasing"),
        (TRUTH.joints[:, :17], {"fps": 30}, r"shape \(61, 17, 3\)"),
        (TRUTH.joints[:, :22], {"fps": 30}, "--layout"),
        (TRUTH.joints * (1, -1, 1), {"fps": 30}, "left-handed"),
        (TRUTH.joints * np.nan, {"fps": 30}, "frame 0"),
    ],
)
def test_bad_arrays_are_refused(joints, options, message):
    with pytest.raises(KineLMError, match=message):
        motion_from_joints(joints, **options)


def test_joint_files_are_imported_and_never_unpickled(tmp_path):
    (folder := tmp_path / "arrays").mkdir()
    np.save(folder / "a.npy", TRUTH.joints[:, SMPL].reshape(61, -1))
    np.savez(folder / "b.npz", joints=TRUTH.joints, time=100 + 2 * TRUTH.time)
    np.save(folder / "pickled.npy", np.array({"motion": 1}))
    np.savez(folder / "two.npz", one=TRUTH.joints, other=TRUTH.joints)
    report = prepare_joints(folder, tmp_path / "corpus", fps=30)
    assert [name for name, _ in report.skipped] == ["pickled", "two"]
    assert [clip.duration for clip in stored(tmp_path / "corpus").values()] == [2, 4]


def test_humanml3d_folder(tmp_path):
    for part in ("new_joints", "texts"):
        (tmp_path / part).mkdir()
    for name in ("000001", "M000001", "000002"):
        np.save(tmp_path / "new_joints" / name, (TRUTH.joints[:, SMPL] @ Y_UP.T).astype("f4"))
    (tmp_path / "texts/000001.txt").write_text(
        "walks.#walk/VERB#0.0#0.0\nturn #2#turn/VERB#1.0#2.5\nx#x/X#nan#nan\n"
    )
    (tmp_path / "train.txt").write_text("M000001\n000009\n")
    (tmp_path / "test.txt").write_text("000001\n")
    report = prepare_humanml3d(tmp_path, tmp_path / "corpus")
    assert [name for name, _ in report.skipped] == ["000002"]
    assert "000009" in str(report)
    clip = stored(tmp_path / "corpus")["000001"]
    assert (clip.split, clip.duration) == ("test", 3)
    assert clip.captions == [Caption(0, 3, "walks."), Caption(1, 2.5, "turn #2"), Caption(0, 3, "x")]
    assert np.isnan(clip.read().tracking.rotations).all()
    assert np.allclose(clip.read().motion.joints[-1, 6, 2], TRUTH.joints[-1, 6, 2], atol=1e-3)
