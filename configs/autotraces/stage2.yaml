# Stage 2: the point encoder and decoder join, and the loss is cross-entropy plus L1.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/autotraces/stage1/last.ckpt]
    encoders:
      points:
        class_path: kinelm.encoders.PointEncoder
    decoders:
      waypoints:
        class_path: kinelm.encoders.PointDecoder
    tasks:
      forecast:
        prompt: >-
          A robot saw <video>{video}</video>, one frame a second, at the positions
          <point_start>{history:points}<point_end>. In twenty seconds it should be at
          <point_start>{goal:points}<point_end>. Each <point> stands for a coordinate. Give its next
          {steps:text} positions, one a second, keeping out of people's way.
        answer: [" Answer:<point_start>", {points: waypoints, max_points: 10}, "<point_end>"]
    learning_rate: 2.0e-4
    warmup_steps: 100
evaluation:
  during_fit: false  # the recipe's report scores the finished model
data:
  class_path: kinelm.data.paths.PathData
  init_args:
    corpus: runs/autotraces/corpus
    steps: 10
    fewest_steps: 5
    goal_steps: 20
    batch_size: 16
    variation: {goal: 0.8}
    workers: 2
trainer:
  default_root_dir: runs/autotraces/stage2
  max_steps: 10000
  gradient_clip_val: 1.0
  limit_val_batches: 20
