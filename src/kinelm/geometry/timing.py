"""The model's clock."""

#: Frames per second of everything that a model reads or writes.
FPS = 10
#: Frames of a past or a future: five seconds.
SPAN = 50
#: Frames that a model works on. The tokenizer needs a multiple of four, so two are cropped afterwards.
PADDED_SPAN = 52
