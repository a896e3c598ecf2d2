# Scores the finished model. Give it to `kinelm validate`, `test` or `predict`.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/finetune/model]
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/finetune/corpus
    batch_size: 16
trainer:
  default_root_dir: runs/finetune/report
  logger: false
