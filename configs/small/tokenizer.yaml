# The motion tokenizer. Sizes suit two CPU cores and under three hours of motion.
model:
  class_path: kinelm.tokenizers.PQVAE
  init_args:
    codes: 512
    latent_dim: 32
    width: 128
    depth: 2
    decay: 0.98
    learning_rate: 2.0e-3
    warmup_steps: 50
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
    augmentation: {device_error: 0, drop_trackers: 0, join: 0}
trainer:
  default_root_dir: runs/small/tokenizer
  max_steps: 4000
  gradient_clip_val: 1.0
  val_check_interval: 0.25
