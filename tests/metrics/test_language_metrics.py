from dataclasses import replace

import pytest
import torch
from metric_cases import score
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu, sentence_bleu
from sklearn.metrics import balanced_accuracy_score

from kinelm.errors import KineLMError
from kinelm.metrics import MalformedShare, SpatialAccuracy, TextQuality
from kinelm.metrics.functional.text import bleu, bleu_counts, rouge_l, words
from kinelm.metrics.text import SentenceSimilarity
from kinelm.records.scene import Spatial
from kinelm.records.windows import Outputs
from kinelm.rewards.testing import sample_truth

SAID = ["A person walks forward, then sits.", "someone waves with the left hand"]
TRUE = [["a person walks forward and sits down", "he sits"], ["a man slowly waves with the right hand"]]


def described(said, true, similarity=None):
    truth = replace(sample_truth(len(true)), past_text=true)
    return score(TextQuality("past", similarity), Outputs(past_text=said), truth)


def test_bleu_equals_nltk():
    said, true = list(map(words, SAID)), [list(map(words, group)) for group in TRUE]
    values = described(SAID, TRUE)
    assert values["BLEU-4"] == pytest.approx(corpus_bleu(true, said))
    assert values["BLEU-1"] == pytest.approx(corpus_bleu(true, said, [1]))
    smoothed = sentence_bleu(true[1], said[1], smoothing_function=SmoothingFunction().method2)
    assert bleu(bleu_counts(SAID[1], TRUE[1]), smooth=True) == pytest.approx(smoothed)


@pytest.mark.parametrize(("text", "expected"), [("Walks!", 1), ("runs", 0), ("", 0)])
def test_smoothed_bleu_of_short_texts(text, expected):
    assert bleu(bleu_counts(text, ["walks"]), smooth=True) == expected


def test_rouge_takes_the_best_reference_in_any_script():
    assert rouge_l(SAID[0], TRUE[0]) == pytest.approx(2 * 5 / (6 + 7))
    assert rouge_l("Человек идёт", ["человек идёт"]) == 1


def test_empty_predictions_count_and_missing_references_do_not():
    values = described(SAID, TRUE)
    assert described([*SAID, "anything"], [*TRUE, []]) == values
    worse = described([*SAID, ""], [*TRUE, ["a person jumps"]])
    assert worse["ROUGE-L"] == pytest.approx(values["ROUGE-L"] * 2 / 3)
    assert worse["BLEU-1"] < values["BLEU-1"]
    assert described(["anything"], [[]]) == {}


def test_future_text_is_the_likeliest_mode_not_the_best():
    truth = sample_truth(1)
    values = score(TextQuality("future"), Outputs(future_text=[["no", truth.future_text[0][0]]]), truth)
    assert values["BLEU-1"] == 0


def test_sbert_is_the_cosine_to_the_best_reference(tmp_path):
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(words(f"{SAID} {TRUE}")))]
    BertTokenizer(vocab={word: index for index, word in enumerate(vocabulary)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(tmp_path)
    model = SentenceTransformer(str(tmp_path), device="cpu")
    expected = model.similarity(model.encode(SAID[:1]), model.encode(TRUE[0])).max()
    values = described([SAID[0], "", "unscored"], [*TRUE, []], SentenceSimilarity(str(tmp_path)))
    assert values["SBERT"] == pytest.approx(expected.item() / 2, rel=1e-4)

    (tmp_path / "empty").mkdir()
    with pytest.raises(KineLMError, match="did not load"):
        SentenceSimilarity(str(tmp_path / "empty"))


def test_spatial_accuracies_and_the_commonest_answer():
    said, true = ["low", "low", "low", "mid", "low"], ["low", "low", "low", "mid", "high"]

    def answers(levels):
        return [Spatial((level, "mid", "mid"), (False, False, True), "back") for level in levels]

    metric = SpatialAccuracy()
    truth = replace(sample_truth(7), spatial=[*answers(true), None, *answers(["low"])])
    metric.update(Outputs(spatial=[*answers([*said, "low"]), None]), truth)
    expected = {
        "clearance_front/accuracy": 0.8,
        "clearance_front/commonest": 0.6,
        "clearance_front/balanced": balanced_accuracy_score(true, said),
        "clearance_front/commonest_balanced": 1 / 3,
        "clearance/accuracy": 2.8 / 3,
        "blocked/accuracy": 1,
        "accuracy": 6.8 / 7,
        "commonest": 6.6 / 7,
        "balanced": (6 + 2 / 3) / 7,
        "windows": 5,
        "unanswered": 1,
    }
    values = metric.compute()
    assert {name: values[f"spatial/{name}"] for name in expected} == pytest.approx(expected)


def test_malformed_share_covers_all_modes():
    outputs = Outputs(malformed=torch.tensor([[False, True], [False, False]]))
    assert score(MalformedShare(), outputs, sample_truth(2)) == {"share": 0.25, "windows": 2}
