# Stage I: the scene encoder and the language model learn to answer questions about the room.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args: {pretrained: openai-community/gpt2-medium}
    encoders:
      scene:
        class_path: kinelm.encoders.SceneQFormer
        init_args: {feature_dim: 512, pretrained: google-bert/bert-base-uncased}
      video:
        class_path: kinelm.encoders.CLIPVideoProjector
    scene_view: {voxel: 0.15, max_voxels: 10000}
    tasks:
      spatial:
        weight: 1
        prompt: "Use the room <scene>{scene}</scene> and the video <video>{video}</video> to answer. What obstacles surround the person now?"
        answer:
          - "<spatial> Front is"
          - {choice: front_state, options: [clear, blocked], needs: scene}
          - " with clearance"
          - {choice: front_clearance, options: [low, mid, high], needs: scene}
          - " Left is"
          - {choice: left_state, options: [clear, blocked], needs: scene}
          - " with clearance"
          - {choice: left_clearance, options: [low, mid, high], needs: scene}
          - " Right is"
          - {choice: right_state, options: [clear, blocked], needs: scene}
          - " with clearance"
          - {choice: right_clearance, options: [low, mid, high], needs: scene}
          - " The best direction is"
          - {choice: best_direction, options: [front, left, right, back], needs: scene}
          - "<end>"
      semantic:
        weight: 4
        prompt: "Use the room <scene>{scene}</scene> and the video <video>{video}</video> to answer. {question:text}"
        answer:
          - "<answer>"
          - {text: answer, max_tokens: 16}
          - "<end>"
    learning_rate: 1.0e-4
    warmup_steps: 500  # not in the paper; new tokens make the first steps unstable
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/paper/corpus
    batch_size: 16
    augmentation: {drop_inputs: 0, join: 0}
    workers: 4
trainer:
  default_root_dir: runs/paper/stage1
  max_steps: 40000
  gradient_clip_val: 1.0
  val_check_interval: 0.05
  limit_val_batches: 20
