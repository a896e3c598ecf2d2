# The motion tokenizer at the paper's size: two codebooks of 2,048 codes.
model:
  class_path: kinelm.tokenizers.PQVAE
  init_args:
    codes: 2048
    latent_dim: 64
    width: 512
    depth: 3
    learning_rate: 2.0e-4
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/paper/corpus
    batch_size: 256
    augmentation: {device_error: 0, drop_trackers: 0}
    workers: 4
trainer:
  default_root_dir: runs/paper/tokenizer
  max_steps: 100000
  val_check_interval: 0.05
