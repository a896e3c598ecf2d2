# Scores the finished model. Give it to `kinelm validate`, `test` or `predict`.
evaluation:
  evaluator: runs/paper/judge/last.ckpt
  sentence_model: sentence-transformers/all-MiniLM-L6-v2
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/paper/model]
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/paper/corpus
    batch_size: 16
trainer:
  default_root_dir: runs/paper/report
  logger: false
