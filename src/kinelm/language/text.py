"""Text tokenizers: a backbone's own, or a small one learned from a corpus."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from kinelm.data import captions
from kinelm.data.corpus import Corpus

END = "<|endoftext|>"


def learn_tokenizer(corpus: str | None, size: int) -> Tokenizer:
    """Byte-level BPE over a corpus's training text, so any text can be encoded. No corpus gives plain bytes."""
    texts = []
    for clip in Corpus(corpus).clips("train") if corpus else []:
        texts += [caption.text for caption in clip.captions]
        texts += [text for question in clip.questions[:4] for text in (question.question, question.answer)]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, min_frequency=2, special_tokens=[END], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([*texts, *map(captions.mirrored, texts)], trainer)
    return tokenizer
