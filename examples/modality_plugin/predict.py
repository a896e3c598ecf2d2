"""Runs the trained model on a generated recording with its pulse."""

import numpy as np

import kinelm
from kinelm.data.generated import generate
from kinelm.records import Stream

model = kinelm.load("runs/heart/fit/last.ckpt")
tracking = generate([("walk", 5)])[0].three_points()  # or kinelm.read_tracking(...)
pulse = Stream(np.arange(6.0), np.full((6, 1), 110.0))  # on the recording's clock
prediction = model.predict(tracking, streams={"heart": pulse})
print(model.input_names, prediction.past_text)
