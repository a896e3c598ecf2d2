from collections import Counter

import pytest

from kinelm import KineLMError
from kinelm.data import WindowData
from kinelm.data.augmentation import PLAIN
from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.records import Clip


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Equal clips: four of one subject, one of another, and one of a namesake in a data set of half the weight."""
    corpus, motion = Corpus(tmp_path_factory.mktemp("uneven"), create=True), generate([("walk", 1)])[0]
    for number, (source, subject) in enumerate([*[("a", "1")] * 4, ("a", "2"), ("b", "1")]):
        weight = 1.0 if source == "a" else 0.5
        corpus.add(Clip(str(number), motion, source, subject=subject, weight=weight, variant=subject))
    return corpus.folder


@pytest.mark.parametrize(("balance", "first"), [(0, 4), (0.5, 2), (1, 1)])
def test_performers_are_drawn_in_their_stated_shares(corpus, balance, first):
    data = WindowData(corpus, 500, augmentation=PLAIN, subject_balance=balance, seed=0)
    drawn = Counter(data.batches("train", training=True)[0].rigs)
    expected = {rig: 500 * part / (first + 1.5) for rig, part in {"a/1": first, "a/2": 1, "b/1": 0.5}.items()}
    assert drawn == pytest.approx(expected, abs=35)  # three standard deviations


def test_a_balance_past_equality_is_refused(corpus):
    with pytest.raises(KineLMError, match="subject_balance must be from 0 to 1"):
        WindowData(corpus, subject_balance=2)
