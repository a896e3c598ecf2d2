# Stage II from an untrained Stage I. After configs/small/stage2.yaml and configs/comparisons/paper.yaml.
model:
  init_args:
    init_from: [runs/small/tokenizer/last.ckpt, runs/comparisons/no-pretraining-stage1/last.ckpt]
trainer:
  default_root_dir: runs/comparisons/no-pretraining
