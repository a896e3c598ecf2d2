# Adapts the bundled model to your own motion. --data is a folder of BVH files, or a corpus.
data:
  rooms: 1  # around each clip without a scan, so that the model goes on reading scenes
stages: [stage2, refiner]
