"""Makes heavy imports faster."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Pause the cycle collector, which would search PyTorch's and Lightning's million new objects many times."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This puts them in the oldest generation without a search.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
