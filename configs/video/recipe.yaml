# Teaches the bundled model to read video and lifted features. Without recorded video, it films generated rooms.
data:
  sets: {cmu: 1.0, accad: 1.0, reactidle: 0.15}
  rooms: 1
  image_model: ViT-B-32-quickgelu/openai
  filmed_clips: {train: 60, val: 6, test: 0}  # null films all
stages: [stage1, stage2]
