"""The offline pages that play a prediction or a group back."""

from kinelm.viewer.group import write_group_page
from kinelm.viewer.page import write_page

__all__ = ["write_group_page", "write_page"]
