"""Small video files for tests."""

import av
import numpy as np


def write_video(path, images, rate=10, rotation=0, first=0, options=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("mpeg4", rate, options={"qmin": "1", "qmax": "2"})
        stream.height, stream.width = images[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = first + index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def greys(count):
    """Frame i has the brightness 4 i."""
    return [np.full((32, 48, 3), 4 * index, np.uint8) for index in range(count)]
