# Stage III without the format reward.
# After configs/small/stage3.yaml and configs/comparisons/paper-grpo.yaml.
model:
  init_args:
    rewards:
      - class_path: kinelm.rewards.MotionReward
      - class_path: kinelm.rewards.TextReward
      - class_path: kinelm.rewards.MatchingReward
        init_args: {evaluator: runs/small/evaluator/last.ckpt}
trainer:
  default_root_dir: runs/comparisons/no-format-reward
