# Stage I: the scene encoder and the language model learn to answer questions about the room.
# This model sees geometry alone, so it gets the spatial question only.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args:
        text_corpus: runs/small/corpus
        text_size: 1024
        config:
          model_type: qwen2
          hidden_size: 128
          intermediate_size: 384
          num_hidden_layers: 4
          num_attention_heads: 4
          num_key_value_heads: 4
          max_position_embeddings: 512
          rope_parameters: {rope_type: default, rope_theta: 1000.0}
    encoders:
      scene:
        class_path: kinelm.encoders.SceneQFormer
        init_args: {queries: 8, width: 64, layers: 2, heads: 4, cross_every: 1, position_dim: 32, dropout: 0.0}
    scene_view: {max_voxels: 768, radius: 3.5, floor_and_ceiling: false}
    tasks:
      spatial:
        prompt: "<scene>{scene}<obstacles>"
        answer:
          - "<spatial>"
          - {choice: front_state, options: [clear, blocked], needs: scene}
          - {choice: front_clearance, options: [low, mid, high], needs: scene}
          - {choice: left_state, options: [clear, blocked], needs: scene}
          - {choice: left_clearance, options: [low, mid, high], needs: scene}
          - {choice: right_state, options: [clear, blocked], needs: scene}
          - {choice: right_clearance, options: [low, mid, high], needs: scene}
          - {choice: best_direction, options: [front, left, right, back], needs: scene}
          - "<end>"
    learning_rate: 2.0e-3
    weight_decay: 0.01
    warmup_steps: 50
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
    augmentation: {device_error: 0, drop_trackers: 0, drop_inputs: 0, join: 0}
trainer:
  default_root_dir: runs/small/stage1
  max_steps: 600
  gradient_clip_val: 1.0
  val_check_interval: 0.25
