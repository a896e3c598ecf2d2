# The paper's Stage III, with its four rewards. After configs/small/stage3.yaml.
model:
  init_args:
    policy:
      init_args: {init_from: [runs/comparisons/paper/last.ckpt]}
    rewards:
      - class_path: kinelm.rewards.MotionReward
      - class_path: kinelm.rewards.TextReward
      - class_path: kinelm.rewards.MatchingReward
        init_args: {evaluator: runs/small/evaluator/last.ckpt}
      - class_path: kinelm.rewards.FormatReward
trainer:
  default_root_dir: runs/comparisons/paper-grpo
