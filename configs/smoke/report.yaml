# Scores the finished model. Give it to `kinelm validate`, `test` or `predict`.
evaluation:
  evaluator: runs/smoke/judge/last.ckpt
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/smoke/model]
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 8
trainer:
  default_root_dir: runs/smoke/report
  logger: false
