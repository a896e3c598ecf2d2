# The motion tokenizer.
model:
  class_path: kinelm.tokenizers.PQVAE
  init_args:
    codes: 32
    latent_dim: 16
    width: 32
    depth: 1
    learning_rate: 3.0e-3
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 8
trainer:
  default_root_dir: runs/smoke/tokenizer
  max_steps: 20
  log_every_n_steps: 1
  limit_val_batches: 1
