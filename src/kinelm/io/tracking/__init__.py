"""Head and wrist tracking from CSV files, headset logs and Aria folders."""

from kinelm.io.tracking.read import read_tracking
from kinelm.io.tracking.write import write_tracking

__all__ = ["read_tracking", "write_tracking"]
