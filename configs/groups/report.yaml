# Scores the finished model. Give it to `kinelm validate` or `test`.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/groups/model]
data:
  class_path: kinelm.data.groups.GroupData
  init_args:
    corpus: runs/groups/corpus
    batch_size: 128
trainer:
  default_root_dir: runs/groups/report
  logger: false
