# FIction's conditional VAE, with the small recipe's scene encoder. After data.yaml.
model:
  class_path: kinelm.baselines.FIction
  init_args:
    encoders:
      scene:
        class_path: kinelm.encoders.SceneQFormer
        init_args: {queries: 8, width: 64, layers: 2, heads: 4, cross_every: 1, position_dim: 32, dropout: 0.0}
    scene_view: {max_voxels: 768, radius: 3.5, floor_and_ceiling: false}
data:
  init_args: {batch_size: 16}
trainer:
  default_root_dir: runs/comparisons/fiction
