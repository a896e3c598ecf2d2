"""What a composite needs from a motion tokenizer."""

from jaxtyping import Float, Int
from torch import Tensor

from kinelm.component import Component


class MotionTokenizer(Component):
    """Turns every `downsampling` frames of pose features into one code from each codebook."""

    downsampling: int

    @property
    def code_vectors(self) -> Float[Tensor, "codebooks codes width"]:
        """What each code stands for. All zero until the tokenizer has been trained."""
        raise NotImplementedError

    def encode(self, features: Float[Tensor, "batch time 279"]) -> Int[Tensor, "batch steps codebooks"]:
        raise NotImplementedError

    def decode(self, codes: Int[Tensor, "batch steps codebooks"]) -> Float[Tensor, "batch time 279"]:
        raise NotImplementedError
