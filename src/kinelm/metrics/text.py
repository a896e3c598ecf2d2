"""Quality of descriptions, and of the answer's form."""

from typing import Any

import torch
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.metrics.base import Columns, WindowMetric, counts, present
from kinelm.metrics.functional.text import BLEU_COUNTS, bleu, bleu_counts, rouge_l, words
from kinelm.metrics.segments import Segment
from kinelm.records.windows import Outputs, Truth

BLEU_ORDERS = (1, 4)


class SentenceSimilarity:
    """Cosine similarity under a sentence-transformers model, given as a folder or a hub id."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer

        try:
            # Building a network draws random numbers, which would change a seeded run.
            with torch.random.fork_rng(devices=[]):
                self.model: Any = SentenceTransformer(name, device="cpu").float()
        except (OSError, ValueError) as error:
            raise KineLMError(
                f"The sentence model {name!r} did not load ({type(error).__name__}). Give a "
                "sentence-transformers folder or hub id, or none to leave SBERT out."
            ) from error

    def __call__(self, texts: list[str], references: list[list[str]]) -> Tensor:
        """Each text's similarity to its best reference. An empty text scores zero."""
        everything = texts + [text for group in references for text in group]
        with torch.autocast(self.model.device.type, enabled=False):
            vectors = self.model.encode(
                everything, convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
            ).cpu()
        said, *groups = vectors.split([len(texts), *map(len, references)])
        best = torch.stack(
            [(group * vector).sum(1).max() for vector, group in zip(said, groups, strict=True)]
        )
        return best * torch.tensor([bool(words(text)) for text in texts])


class TextQuality(WindowMetric):
    """Corpus BLEU-1 and BLEU-4, ROUGE-L and SBERT of the likeliest mode, in windows with a reference."""

    def __init__(self, part: str = "past", similarity: SentenceSimilarity | None = None) -> None:
        super().__init__(f"text/{part}", {"counts": BLEU_COUNTS, "ROUGE-L": 1, "SBERT": 1})
        self.part, self.similarity = part, similarity

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        segment = Segment.of(outputs, truth, self.part)
        rows = [row for row, references in enumerate(segment.references) if references]
        if segment.text is None or not rows:
            return {}
        texts, references = [segment.text[row] for row in rows], [segment.references[row] for row in rows]
        scores = {
            "counts": torch.tensor(list(map(bleu_counts, texts, references))),
            "ROUGE-L": torch.tensor(list(map(rouge_l, texts, references))),
        }
        if self.similarity:
            scores["SBERT"] = self.similarity(texts, references)
        columns = {}
        for name, values in scores.items():
            columns[name] = torch.full((len(truth.ids), *values.shape[1:]), torch.nan)
            columns[name][rows] = values.float()
        return columns

    def summarise(self, table: Columns) -> dict[str, float]:
        sentences = present(table.pop("counts"))
        if not len(sentences):
            return {}
        overlap = {f"BLEU-{order}": bleu(sentences.sum(0).tolist(), order) for order in BLEU_ORDERS}
        return overlap | super().summarise(table) | counts(table, windows="ROUGE-L")


class MalformedShare(WindowMetric):
    """The share of answers, over all modes, that broke the template."""

    def __init__(self) -> None:
        super().__init__("malformed", {"share": 1})

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        return {} if outputs.malformed is None else {"share": outputs.malformed.bool().float().mean(1)}

    def summarise(self, table: Columns) -> dict[str, float]:
        return super().summarise(table) | counts(table, windows="share")
