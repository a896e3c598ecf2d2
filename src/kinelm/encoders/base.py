"""What every encoder promises."""

from kinelm.component import Component


class Encoder(Component):
    """Turns one input into embeddings that fill a slot of the prompt.

    The first constructor argument is `out_dim`, which a composite sets to its language model's width.
    `forward` takes the tensors of its input by keyword, with an optional `mask` (batch, n) that is
    True where there is data. It returns embeddings (batch, tokens, out_dim) and their mask
    (batch, tokens). A row whose input is all masked gives finite embeddings that are all masked.

    Attributes:
        reads_text: Text values that steer the encoder, such as "question". A composite passes the language
            model's embeddings of each under its name, and their mask as `<name>_mask`.
    """

    reads_text: tuple[str, ...] = ()

    def __init__(self, out_dim: int) -> None:
        super().__init__()
        self.out_dim = out_dim
