# Stage 2: cross-entropy with L1. The model first says where the path ends, and then writes the way there.
# Its 20 proposals for that point give the futures, and a goal takes their place.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/waypoints/stage1/last.ckpt]
    decoders:
      destination:
        class_path: kinelm.encoders.PointDecoder
        init_args: {hidden_dim: 192, proposals: 20, scale: 2.0, gain: 1.0}
      waypoints:
        class_path: kinelm.encoders.PointDecoder
        init_args: {depth: 1, hidden_dim: 96, gain: 1.0}
    tasks:
      forecast:
        prompt: "<path>{video}{neighbours}{history:points}"
        answer:
          - {points: destination, sampled: true}
          - {points: waypoints, max_points: 12, towards: destination, drift: 0.015}
    learning_rate: 4.0e-3
    weight_decay: 0.05
    warmup_steps: 50
evaluation:
  during_fit: false  # the recipe's report scores the finished model
checkpoint:
  every: 500
data:
  class_path: kinelm.data.paths.PathData
  init_args:
    corpus: runs/waypoints/corpus
    batch_size: 96
trainer:
  default_root_dir: runs/waypoints/stage2
  max_steps: 2500
  gradient_clip_val: 1.0
  limit_val_batches: 4
