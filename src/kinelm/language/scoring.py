"""Log-probabilities of answers that were already written, with gradients."""

from contextlib import nullcontext

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.language.decoding import Answers, Sampling, legal_log_probs
from kinelm.language.prompts import PADDING, Prompts
from kinelm.language.replay import Tape
from kinelm.language.template import Task


def generated(answers: Answers) -> Bool[Tensor, "rows length"]:
    """Which tokens the model chose, as opposed to those that were fed."""
    chosen = torch.tensor([legal is not None for legal in answers.legal], device=answers.tokens.device)
    return chosen & (answers.tokens != PADDING)


def score(
    prompts: Prompts, task: Task, answers: Answers, sampling: Sampling, tape: Tape | None = None
) -> Float[Tensor, "rows length"]:
    """What `answers.log_probs` would be under this model. Each prompt is computed once for all its rows.

    A `tape` must be that of decoding these answers, with the weights as they are now.
    """
    if task.point_fields:
        raise KineLMError(
            f"tasks.{task.name} has points, which are regressed and so cannot be scored or rewarded."
        )
    rows = [prompts.row(task, row) for row in range(int(answers.source.max()) + 1)]
    prefix = prompts.padded([[PADDING, *row[:-1]][len(row) > 1 :] for row in rows])
    last = prompts.padded([row[-1:] for row in rows])[answers.source]

    real = answers.tokens != PADDING
    order = (~real).int().argsort(dim=1, stable=True)[:, : int(real.sum(1).max()) - 1]
    ids = torch.cat([last, answers.tokens.gather(1, order)], 1)
    ranges = list(dict.fromkeys(filter(None, answers.legal)))
    scores_text = any(legal.start < prompts.model.text_size for legal in ranges)
    # A lookup's gradient may be as large as the table, so there is only one.
    embedded = prompts.embed(torch.cat([prefix.flatten(), ids.flatten()]), scores_text).split(
        [prefix.numel(), ids.numel()]
    )
    shared, own = embedded[0].unflatten(0, prefix.shape), embedded[1].unflatten(0, ids.shape)
    prefix_mask, mask = prefix != PADDING, ids != PADDING
    with tape.replaying(prefix_mask, mask, answers.source) if tape else nullcontext():
        hidden = prompts.model.after(shared, prefix_mask, own, mask, answers.source)

    before, log_probs = real.cumsum(1) - 1, torch.zeros_like(answers.log_probs)
    for legal in ranges:
        columns = torch.tensor([other == legal for other in answers.legal], device=real.device)
        row, column = (real & columns).nonzero(as_tuple=True)
        distribution = legal_log_probs(prompts.model, hidden[row, before[row, column]], legal, sampling)
        chosen = distribution.gather(1, answers.tokens[row, column, None] - legal.start)[:, 0]
        log_probs = log_probs.index_put((row, column), chosen)
    return log_probs
