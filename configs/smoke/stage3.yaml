# Stage III: GRPO.
model:
  class_path: kinelm.training.GRPO
  init_args:
    policy:
      class_path: kinelm.models.MotionLM
      init_args: {init_from: [runs/smoke/stage2/last.ckpt]}
    rewards:
      - class_path: kinelm.rewards.MotionReward
      - class_path: kinelm.rewards.TextReward
      - class_path: kinelm.rewards.MatchingReward
        init_args: {evaluator: runs/smoke/evaluator/last.ckpt}
      - class_path: kinelm.rewards.FormatReward
      - class_path: kinelm.rewards.CollisionReward
      - class_path: kinelm.rewards.FootSkatingReward
    learning_rate: 1.0e-4
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 2
trainer:
  default_root_dir: runs/smoke/stage3
  max_steps: 4
  log_every_n_steps: 1
  limit_val_batches: 1
