import json
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from group_cases import walkers
from hypothesis import given
from hypothesis import strategies as st
from video_files import write_video

from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.data.groups import GroupData
from kinelm.data.groups.actions import loops, repertoire
from kinelm.data.groups.batches import GroupView
from kinelm.data.groups.composing import compose
from kinelm.data.groups.corpus import GroupCorpus
from kinelm.data.groups.naming import ROSTER, Cast
from kinelm.data.groups.plan import GroupPlan
from kinelm.data.importers.groups import GroupSet, prepare_groups
from kinelm.data.importers.report import ImportReport
from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.io.bvh import write_bvh
from kinelm.io.keypoints import Reading
from kinelm.records import Clip
from kinelm.records.keypoints import LAYOUTS

VIEW = GroupView(LAYOUTS["body13"], 3, 4.0)


@pytest.fixture(scope="module")
def singles(tmp_path_factory):
    """Performers of the val split are taller than those of the train split."""
    corpus = Corpus(tmp_path_factory.mktemp("singles"), create=True)
    for split, size in (("train", 0.9), ("val", 1.25)):
        for action in ("walk", "stand", "jump"):
            corpus.add(Clip(f"{split}-{action}", generate([(action, 3)], size=size)[0], "generated", split))
    return corpus


@pytest.fixture(scope="module")
def composed(singles):
    return list(compose(repertoire(singles.clips("train")), 280, [3, 6], 4, [0], every_question=True))


@pytest.fixture(scope="module")
def corpus(singles, tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    GroupPlan({"train": 28, "val": 14}, [3, 5]).prepare(singles.folder, folder)
    return folder


@pytest.mark.parametrize("action, found", [("walk", "walk"), ("stand", "stand"), ("jump", "jump")])
def test_measurements_find_the_action(action, found):
    motion, _ = generate([(action, 3)])
    assert {name for name, _ in loops(motion.joints[:, skeleton.COMMON], motion.offsets)} == {found}


def test_answers_agree_with_the_keypoints_themselves(composed):
    checked = Counter()
    for group, questions in composed:
        whole = {
            name: body
            for name, body in zip(group.names, group.keypoints, strict=True)
            if np.isfinite(body).all()
        }
        hips = {name: body[:, [7, 10], :2].mean(1) @ (1, 1j) for name, body in whole.items()}
        for question in questions:
            words, answer = question.question.rstrip("?").split(), question.answer
            if question.question == "How many people walk?" and len(whole) == len(group.names):
                count = sum(abs(path[-1] - path[0]) > 1 for path in hips.values())
                assert answer == ["none", "one", "two", "three", "four", "five", "six"][count]
                checked["count"] += 1
            doer, other = (words[2], answer) if words[0] == "Whom" else (answer, words[2])
            if question.kind in ("count", "odd", "action") or not {doer, other} <= hips.keys():
                continue
            across = (whole[doer][:, 10, :2] - whole[doer][:, 7, :2]).mean(0) @ (1, 1j)
            seen = (hips[other] - hips[doer]) / (across / abs(across) * -1j)
            moved = [abs(hips[name][-1] - hips[name][0]) > 1 for name in (doer, other)]
            assert {
                "follow": all(moved) and (seen.real > 0.4).all() and (abs(seen.imag) < 0.7).all(),
                "approach": moved == [True, False] and abs(seen[0]) - 1 > abs(seen[-1]) < 2.3,
                "face": not any(moved) and abs(np.angle(seen.mean())) < 0.3,
                "pass": moved[0] and seen[0].real > 0 > seen[-1].real and abs(seen).min() < 1.6,
            }[question.kind]
            checked[question.kind] += 1
    assert len(checked) == 5 and min(checked.values()) > 20


def test_the_question_alone_says_little(composed):
    answers = {}
    for question in (question for _, questions in composed for question in questions):
        wording = " ".join(word for word in question.question.split() if word[0] != "P")
        answers.setdefault(wording, Counter())[question.answer] += 1
    best = sum(max(counts.values()) for counts in answers.values())
    assert best / sum(counts.total() for counts in answers.values()) < 0.33


def test_each_split_is_composed_from_its_own_performers(corpus):
    def shins(split):
        groups = [group.read().keypoints for group in GroupCorpus(corpus).groups(split)]
        return np.concatenate([np.linalg.norm(g[:, 6, 8] - g[:, 6, 9], axis=-1) for g in groups])

    assert shins("train").max() < 0.43 < 0.47 < shins("val").min()
    assert GroupCorpus(corpus).summary("val")["composed"] == ["composed"]


@given(
    st.lists(
        st.text("abAé.+(1", min_size=2, max_size=4).map("n{}x".format),
        min_size=2,
        max_size=30,
        unique_by=str.lower,
    )
)
def test_names_go_to_the_roster_and_back_whatever_their_order(names):
    question = f"Does {names[-1]} follow {names[0]} or Ann?"
    cast, backwards = Cast(names, question), Cast(names[::-1], question)
    assert cast.labels.tolist() == backwards.labels.tolist()[::-1] and 1 not in cast.labels
    assert cast.to_roster(question).split()[1] == ROSTER[cast.labels[-1] - 1]
    assert cast.from_roster(cast.to_roster(question)) == question
    assert cast.mentions.tolist() == [2, *[0] * (len(names) - 2), 1]


def test_a_batch_follows_from_its_number_and_val_has_each_question_once(corpus):
    data = GroupData(str(corpus), 4, seed=1)
    data.view = VIEW
    first, again, other = (data.batches("train", training=True)[number] for number in (13, 13, 14))
    torch.testing.assert_close(first.inputs, again.inputs, equal_nan=True)
    assert first.values == again.values != other.values
    batches = data.batches("val")
    assert [number for batch in batches for number in batch.values["id"]] == list(range(14))
    assert batches[len(batches)].repeated
    for batch in batches:
        for row, (question, answer) in enumerate(
            zip(*map(batch.values.get, ("question", "answer")), strict=True)
        ):
            labels, mentions = (batch.inputs["group"][key][row] for key in ("labels", "mentions"))
            assert all(ROSTER[label - 1] in question for label in labels[mentions > 0])
            assert answer not in ROSTER or ROSTER.index(answer) + 1 in labels[mentions == 0]


def test_a_2d_model_sees_upright_people_and_a_blind_one_zeros(corpus):
    data = GroupData(str(corpus), 4)
    data.view = GroupView(LAYOUTS["body13"], 2, 4.0)
    points = data.batches("val")[0].inputs["group"]["keypoints"][:, :, 6]
    assert points.shape[-1] == 2 and (points[:, :, 0, 1] - points[:, :, 9, 1] > 0.5).all()
    data.motion = False
    assert not data.batches("val")[0].inputs["group"]["keypoints"].nan_to_num().any()


def test_arrays_and_sets_of_bvh_files_are_imported_with_their_questions(tmp_path):
    source, group = tmp_path / "mine", walkers(3, 4)
    (source / "Duet").mkdir(parents=True)
    np.savez(source / "match.npz", keypoints=group.keypoints + np.array([5e6, 0, 0]), fps=30)
    np.save(source / "broken.npy", np.ones(3))
    write_video(source / "match.mp4", [np.full((32, 32, 3), 40 * step, np.uint8) for step in range(4)], 2)
    for name in ("ann", "bo"):
        write_bvh(generate([("walk", 1)])[0], source / "Duet" / f"{name}.bvh")
    rows = [
        "My questions",
        "",
        "Group;Question;Answer;Start (s);End (s)",
        "MATCH.npz;Who leads?;P2;1,5;3",
        ";;;;",
    ]
    rows += ["match;How many?;three;;", "duet;Who walks?;ann and bo;;", "broken;a;b;;", "lost;a;b;;"]
    (source / "Questions.csv").write_text("\r\n".join(rows), "utf-8-sig")
    (source / "index.csv").write_text("trial,split\nmatch,train\nduet,Validation\nbroken,train\n")
    report = prepare_groups(source, tmp_path / "corpus", features="random/8")
    assert (
        report.added == 3 and [name for name, _ in report.skipped] == ["broken"] and "lost" in report.notes[0]
    )
    (span, _), (duet,) = (GroupCorpus(tmp_path / "corpus").groups(split) for split in ("train", "val"))
    assert duet.read().names == ("ann", "bo") and span.questions[0].answer == "P2"
    expected = group.sample(group.time[45:91]).normalised()
    np.testing.assert_allclose(span.read().normalised(), expected, atol=1e-4)
    data = GroupData(str(tmp_path / "corpus"), 2)
    data.view = GroupView(VIEW.layout, 3, 4.0, "random/8")
    seconds = data.batches("train")[0].inputs["group"]["video_time"]
    np.testing.assert_allclose(seconds, [[-0.5, 0, np.nan, np.nan], [0, 0.5, 1, 1.5]], atol=1e-3)


@pytest.fixture
def takes(tmp_path):
    """Two days, each with a folder `take` of two people."""
    for name in ("mon/take/ann", "mon/take/bo", "tue/take/cy", "tue/take/di"):
        (path := tmp_path / "takes" / f"{name}.bvh").parent.mkdir(parents=True, exist_ok=True)
        write_bvh(generate([("walk", 0.2)])[0], path)
    return tmp_path / "takes"


def test_takes_of_one_name_are_not_merged(takes, tmp_path):
    (takes / "questions.csv").write_text("group,question,answer\nmon/take,Who?,ann\ntue/take,Who?,cy\n")
    with pytest.raises(KineLMError, match=r"mon/take and .*tue/take each give a group of this name"):
        prepare_groups(takes, tmp_path / "corpus")


def test_the_index_joins_files_across_folders_and_a_partner_need_be_named_once(takes, tmp_path):
    (takes / "index.csv").write_text("trial,partner,description\nann,cy,a walk\ndi,bo,a walk\n")
    prepare_groups(takes, tmp_path / "corpus")
    found = {group.read().names for group in GroupCorpus(tmp_path / "corpus").groups()}
    assert found == {("ann", "cy"), ("bo", "di")}


def test_a_group_that_the_model_cannot_read_is_named_before_any_batch(tmp_path):
    for name, dimensions in (("deep", 3), ("flat", 2), ("other", 3)):
        np.savez(tmp_path / name, keypoints=walkers(2, 0.2).keypoints[..., :dimensions], fps=30)
    (tmp_path / "index.csv").write_text("trial,description\ndeep,a walk\nflat,a walk\nother,a walk\n")
    prepare_groups(tmp_path, tmp_path / "corpus")
    data = GroupData(str(tmp_path / "corpus"))
    data.view = VIEW
    with pytest.raises(KineLMError, match="flat: the keypoints are 2D"):
        data.batches("train", training=True)


def test_a_corpus_is_copied_without_what_lies_beside_it(corpus, tmp_path):
    (corpus / "state.json").write_text("theirs")
    (tmp_path / "state.json").write_text("ours")
    GroupPlan().prepare(corpus, tmp_path)
    assert GroupCorpus(tmp_path).summary() == GroupCorpus(corpus).summary()
    assert Corpus(GroupCorpus(tmp_path).text).clips() and (tmp_path / "state.json").read_text() == "ours"


def test_a_damaged_or_newer_corpus_is_named(singles, tmp_path):
    GroupPlan({"train": 1}).prepare(singles.folder, tmp_path)
    index = next(tmp_path.glob("sets/*/groups.json"))
    index.with_name("values.bin").write_bytes(b"1234")
    with pytest.raises(KineLMError, match="is damaged"):
        GroupData(str(tmp_path))
    index.write_text(json.dumps({"format": 99}))
    with pytest.raises(KineLMError, match="Upgrade"):
        GroupData(str(tmp_path))
    with pytest.raises(KineLMError, match="not a corpus of groups"):
        GroupData(str(singles.folder))


def test_recorded_partners_are_paired_and_stay_within_reach(real_data):
    pairs = GroupSet(real_data / "cmu").examples(Reading(), ImportReport(), fewest_files=2)
    salsa = next(example for example in islice(pairs, 3) if "salsa" in example.questions[0].answer)
    assert salsa.group.names == ("60_01", "61_01") and salsa.split == "train"
    pelvis = salsa.group.in_layout(["pelvis"]).keypoints
    assert 0.3 < np.median(np.linalg.norm(pelvis[0] - pelvis[1], axis=-1)) < 1.2
