"""The error that users can act on."""


class KineLMError(ValueError):
    """Bad input or settings. The message names the file, the place and the remedy."""
