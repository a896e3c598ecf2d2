# Scores the finished model. Give it to `kinelm validate`, `test` or `predict`.
evaluation:
  evaluator: runs/small/judge/last.ckpt
  sentence_model: sentence-transformers/all-MiniLM-L6-v2
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/small/model]
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 16
trainer:
  default_root_dir: runs/small/report
  logger: false
