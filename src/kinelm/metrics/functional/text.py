"""Word overlap between a description and its references."""

import math
import re
from collections.abc import Sequence
from types import SimpleNamespace

import torch

ORDERS = 4
#: Length of what `bleu_counts` returns.
BLEU_COUNTS = 2 * ORDERS + 2


def words(text: str) -> list[str]:
    """Lower-case runs of letters and digits."""
    return re.findall(r"[^\W_]+", text.lower())


def agreement(texts: Sequence[str]) -> torch.Tensor:
    """(texts, texts) shares of words in common, as F-measures."""
    bags = [set(words(text)) for text in texts]
    return torch.tensor([[2 * len(a & b) / max(len(a) + len(b), 1) for b in bags] for a in bags])


def bleu_counts(text: str, references: Sequence[str]) -> list[int]:
    """Matching n-grams by order, all n-grams by order, the length, and the nearest reference length.

    The counts of a corpus are the sums of its sentences' counts.
    """
    from nltk.translate.bleu_score import closest_ref_length, modified_precision

    said, true = words(text), [words(reference) for reference in references]
    matches = [modified_precision(true, said, order + 1).numerator for order in range(ORDERS)]
    totals = [max(len(said) - order, 0) for order in range(ORDERS)]
    return [*matches, *totals, len(said), closest_ref_length(true, len(said))]


def bleu(counts: Sequence[float], order: int = ORDERS, smooth: bool = False) -> float:
    """BLEU in 0 to 1 from `bleu_counts`. `smooth` adds one to the counts of every order but the first."""
    from nltk.translate.bleu_score import brevity_penalty

    precision = 1.0
    for n in range(order):
        extra = int(smooth and n > 0)
        precision *= (counts[n] + extra) / max(counts[ORDERS + n] + extra, 1)
    return brevity_penalty(counts[-1], counts[-2]) * math.pow(precision, 1 / order)


def rouge_l(text: str, references: Sequence[str]) -> float:
    """The unstemmed ROUGE-L F-measure against the best reference."""
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=words))
    return float(scorer.score_multi(references, text)["rougeL"].fmeasure)
