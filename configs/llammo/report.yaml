# Scores the finished model. Give it to `kinelm validate` or `test`.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/llammo/model]
data:
  class_path: kinelm.data.groups.GroupData
  init_args:
    corpus: runs/llammo/corpus
    batch_size: 16
trainer:
  default_root_dir: runs/llammo/report
  logger: false
