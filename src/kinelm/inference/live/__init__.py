"""Live tracking: a body for each sample as it arrives, and forecasts in the background."""

from kinelm.inference.live.devices import BadInput
from kinelm.inference.live.forecasts import Forecast
from kinelm.inference.live.session import LiveBody, LiveStream, stream

__all__ = ["BadInput", "Forecast", "LiveBody", "LiveStream", "stream"]
