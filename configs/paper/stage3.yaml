# Stage III: GRPO. The defaults are the paper's constants.
model:
  class_path: kinelm.training.GRPO
  init_args:
    policy:
      class_path: kinelm.models.MotionLM
      init_args: {init_from: [runs/paper/stage2/last.ckpt]}
    rewards:
      - class_path: kinelm.rewards.MotionReward
      - class_path: kinelm.rewards.TextReward
      - class_path: kinelm.rewards.MatchingReward
        init_args: {evaluator: runs/paper/evaluator/last.ckpt}
      - class_path: kinelm.rewards.FormatReward
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/paper/corpus
    batch_size: 4
    augmentation: {drop_inputs: 0.1}
    workers: 4
trainer:
  default_root_dir: runs/paper/stage3
  max_steps: 5000
  gradient_clip_val: 1.0
  log_every_n_steps: 10
  val_check_interval: 0.1
  limit_val_batches: 20
