# The paper's training: LoRA of rank 64, the Human Encoder frozen, five epochs at a learning rate of 4e-4.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/llammo/stage1/last.ckpt]
    freeze: [encoders.group.human]
    learning_rate: 4.0e-4
    warmup_steps: 200
data:
  class_path: kinelm.data.groups.GroupData
  init_args:
    corpus: runs/llammo/corpus
    batch_size: 16
    workers: 4
trainer:
  default_root_dir: runs/llammo/stage2
  max_epochs: 5
  gradient_clip_val: 1.0
