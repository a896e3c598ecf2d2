# The bundled model. --data is a folder that holds the three sets below, any folder of BVH files, or a corpus.
data:
  sets: {cmu: 1.0, accad: 1.0, reactidle: 0.15}  # sub-folder and its weight
  rooms: 3
stages: [tokenizer, evaluator, judge, stage1, stage2, stage3, tracker, live, pathfinder, refiner]
