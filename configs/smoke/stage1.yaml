# Stage I: the scene encoder and the language model learn to answer questions about the room.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args:
        text_corpus: runs/smoke/corpus
        text_size: 400
        config:
          model_type: qwen2
          hidden_size: 32
          intermediate_size: 64
          num_hidden_layers: 2
          num_attention_heads: 2
          num_key_value_heads: 2
          max_position_embeddings: 512
          rope_parameters: {rope_type: default, rope_theta: 1000.0}
    encoders:
      scene:
        class_path: kinelm.encoders.SceneQFormer
        init_args: {queries: 4, width: 16, layers: 1, heads: 2}
    scene_view: {max_voxels: 128, radius: 3.5, floor_and_ceiling: false}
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
      semantic:
        prompt: "<scene>{scene}<question>{question:text}"
        answer:
          - "<answer>"
          - {text: answer, max_tokens: 16}
          - "<end>"
    learning_rate: 3.0e-3
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
    augmentation: {drop_inputs: 0, join: 0}
trainer:
  default_root_dir: runs/smoke/stage1
  max_steps: 8
  log_every_n_steps: 1
  limit_val_batches: 1
