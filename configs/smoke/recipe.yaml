# Every stage in about a minute, on generated motion. It shows that training works, and learns little.
data:
  generate: 15  # clips, when there is no --data
  rooms: 1
stages: [tokenizer, evaluator, judge, stage1, stage2, stage3, tracker, live, pathfinder, refiner]
