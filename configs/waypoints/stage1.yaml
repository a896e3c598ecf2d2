# Stage 1: the model learns to say what the path will do. An encoder whose input the data lacks stays unused.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args:
        config:
          model_type: qwen2
          hidden_size: 64
          intermediate_size: 96
          num_hidden_layers: 2
          num_attention_heads: 4
          num_key_value_heads: 4
          max_position_embeddings: 512
          rope_parameters: {rope_type: default, rope_theta: 100.0}
    encoders:
      points:
        class_path: kinelm.encoders.PointEncoder
        init_args: {code_dim: 16, hidden_dim: 128, context: 7, gain: 1.0}
      neighbours:
        class_path: kinelm.encoders.NeighbourEncoder
      video:
        class_path: kinelm.encoders.CLIPVideoProjector
        init_args: {hidden_dim: null}
    tasks:
      rationale:
        prompt: "<path>{video}{neighbours}{history:points}"
        answer: ["<why>", {text: rationale, max_tokens: 96}]
    learning_rate: 3.0e-3
    warmup_steps: 10
evaluation:
  enabled: false
data:
  class_path: kinelm.data.paths.PathData
  init_args:
    corpus: runs/waypoints/corpus
    batch_size: 32
trainer:
  default_root_dir: runs/waypoints/stage1
  max_steps: 100
  gradient_clip_val: 1.0
  limit_val_batches: 4
