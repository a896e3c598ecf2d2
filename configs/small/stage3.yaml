# Stage III: GRPO.
model:
  class_path: kinelm.training.GRPO
  init_args:
    policy:
      class_path: kinelm.models.MotionLM
      init_args: {init_from: [runs/small/stage2/last.ckpt]}
    rewards:
      - class_path: kinelm.rewards.MotionReward
      - class_path: kinelm.rewards.TextReward
      - class_path: kinelm.rewards.MatchingReward
        init_args: {evaluator: runs/small/evaluator/last.ckpt}
      - class_path: kinelm.rewards.FormatReward
      - class_path: kinelm.rewards.CollisionReward
      - class_path: kinelm.rewards.FootSkatingReward
    learning_rate: 1.0e-4
    kl: 0.05
    warmup_steps: 5
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 6
    eval_batch_size: 16
trainer:
  default_root_dir: runs/small/stage3
  max_steps: 100
  gradient_clip_val: 1.0
  log_every_n_steps: 1
  limit_val_batches: 4
