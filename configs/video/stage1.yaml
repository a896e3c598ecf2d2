# Stage I: the scene encoder and the language model learn to answer questions about the room.
# It starts from the bundled model, with a new scene encoder that reads lifted features.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [bundled]
    fresh: [encoders.scene]
    encoders:
      scene:
        class_path: kinelm.encoders.SceneQFormer
        init_args: {feature_dim: 512, queries: 8, width: 64, layers: 2, heads: 4, cross_every: 1, position_dim: 32, dropout: 0.0}
      video:
        class_path: kinelm.encoders.CLIPVideoProjector
        init_args: {hidden_dim: 128}
    scene_view: {max_voxels: 384, radius: 3.5, floor_and_ceiling: false}
    tasks:
      spatial:
        prompt: "<scene>{scene}<video>{video}<obstacles>"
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
        prompt: "<scene>{scene}<video>{video}<question>{question:text}"
        answer:
          - "<answer>"
          - {text: answer, max_tokens: 16}
          - "<end>"
    learning_rate: 1.0e-3
    warmup_steps: 20
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/video/corpus
    batch_size: 16
    augmentation: {drop_inputs: 0.1}
trainer:
  default_root_dir: runs/video/stage1
  max_steps: 300
  gradient_clip_val: 1.0
