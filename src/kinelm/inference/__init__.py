"""From a whole recording to a prediction, for any method that can decode windows."""

from kinelm.inference.prediction import Prediction
from kinelm.inference.recording import predict

__all__ = ["Prediction", "predict"]
