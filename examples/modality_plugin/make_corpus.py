"""Makes a corpus whose clips have a stream called `heart`. Motion and pulse are both generated."""

from dataclasses import replace

import numpy as np

from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate_corpus
from kinelm.data.rooms import furnish_corpus
from kinelm.records import Stream

generate_corpus(
    "runs/heart/corpus", clips=5
)  # or: kinelm prepare bvh takes --out runs/heart/corpus --rooms 1
furnish_corpus("runs/heart/corpus", rooms=1)

corpus = Corpus("runs/heart/corpus")
for stored in corpus.clips():
    clip = stored.read()
    time = np.arange(0, stored.duration, 1.0)  # seconds on the clip's clock, at any rate
    speed = np.linalg.norm(np.gradient(clip.motion.sample(time).root, axis=0), axis=1)
    pulse = Stream(time, (70 + 40 * speed)[:, None].astype(np.float32))
    corpus.add(replace(clip, streams=clip.streams | {"heart": pulse}))
