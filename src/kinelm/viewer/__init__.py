"""The offline page that plays a prediction back."""

from kinelm.viewer.page import write_page

__all__ = ["write_page"]
