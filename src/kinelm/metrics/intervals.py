"""Confidence intervals and paired differences, by resampling whole trials.

Windows of one trial overlap and share a performer, so they are not independent. Trials are taken to be.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kinelm.metrics.base import WindowMetric, known
from kinelm.metrics.functional.text import bleu
from kinelm.metrics.text import BLEU_ORDERS, TextQuality

RESAMPLES, LEVEL = 2000, 0.95
#: By figure, then by trial: what adds up over windows. That is a sum and a count, or BLEU's counts.
Totals = dict[str, dict[str, list[float]]]


class Estimate(NamedTuple):
    """A figure with its 95% percentile interval, which is None with a single trial."""

    value: float
    low: float | None
    high: float | None
    trials: int

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is above or below zero. Otherwise 0: it may be noise."""
        return 0 if self.low is None or self.high is None else (self.low > 0) - (self.high < 0)


def totals_by_trial(metrics: Iterable[WindowMetric], trial_of: Sequence[str]) -> Totals:
    """The totals of BLEU and of each figure that is a mean over windows. `trial_of` is indexed by window id."""
    totals: Totals = {}
    for metric in metrics:
        ids, table = metric.table()
        columns = {name: values for name, values in table.items() if values.ndim == 1}
        if isinstance(metric, TextQuality):
            columns |= {f"BLEU-{order}": table["counts"] for order in BLEU_ORDERS}
        for name, column in columns.items():
            rows = known(column).numpy()
            values = column.numpy()[rows]
            parts = values if values.ndim == 2 else np.stack([values, np.ones_like(values)], 1)
            for window, part in zip(ids[rows], parts, strict=True):
                by_trial = totals.setdefault(f"{metric.prefix}/{name}", {})
                by_trial[trial_of[window]] = (part + by_trial.get(trial_of[window], 0)).tolist()
    return totals


def estimate(key: str, totals: Totals) -> Estimate | None:
    """A figure over all its trials, or None if there is no such figure."""
    trials = sorted(totals.get(key, ()))
    return _summary(_resampled(key, totals, trials), len(trials)) if trials else None


def difference(key: str, first: Totals, second: Totals) -> Estimate | None:
    """The first method's figure less the second's, on the trials that both have, with the same draws for both."""
    trials = sorted(first.get(key, {}).keys() & second.get(key, {}).keys())
    if not trials:
        return None
    return _summary(_resampled(key, first, trials) - _resampled(key, second, trials), len(trials))


def _resampled(key: str, totals: Totals, trials: list[str]) -> np.ndarray:
    """The figure itself, and then its value in each resample."""
    sums = _draws(len(trials)) @ np.array([totals[key][trial] for trial in trials])
    if "/BLEU-" in key:
        return np.array([bleu(counts, int(key[-1])) for counts in sums.tolist()])
    return sums[:, 0] / sums[:, 1]


@lru_cache(maxsize=8)
def _draws(trials: int) -> np.ndarray:
    """How often each trial counts: once in the first row, and as it was drawn in the others."""
    drawn = np.random.default_rng(0).multinomial(trials, np.full(trials, 1 / trials), RESAMPLES)
    return np.concatenate([np.ones((1, trials), np.uint8), drawn.astype(np.uint8)])


def _summary(values: np.ndarray, trials: int) -> Estimate:
    low, high = np.quantile(values[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return Estimate(float(values[0]), low if trials > 1 else None, high if trials > 1 else None, trials)
