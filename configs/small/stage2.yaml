# Stage II: spatial reasoning, past and future motion, and a sentence about each, in one answer.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/small/tokenizer/last.ckpt, runs/small/stage1/last.ckpt]
    encoders:
      tracking:
        class_path: kinelm.encoders.ThreePointMLP
        init_args: {hidden_dim: 256, stride: 2}
    tasks:
      motion:
        prompt: "<scene>{scene}<tracking>{tracking}"
        answer:
          - "<spatial>"
          - {choice: front_state, options: [clear, blocked], needs: scene}
          - {choice: front_clearance, options: [low, mid, high], needs: scene}
          - {choice: left_state, options: [clear, blocked], needs: scene}
          - {choice: left_clearance, options: [low, mid, high], needs: scene}
          - {choice: right_state, options: [clear, blocked], needs: scene}
          - {choice: right_clearance, options: [low, mid, high], needs: scene}
          - {choice: best_direction, options: [front, left, right, back], needs: scene}
          - "<past>"
          - {motion: past_motion}
          - "<future>"
          - {motion: future_motion, sampled: true}
          - "<narration>"
          - {text: past_text, max_tokens: 32}
          - "<description>"
          - {text: future_text, max_tokens: 32}
          - "<end>"
    candidates: 32
    corruption: 0.3
    muon: true
    learning_rate: 3.0e-3
    weight_decay: 0.2
    warmup_steps: 50
evaluation:
  during_fit: false  # the recipe's report scores the finished model
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 24
    length_power: 0.7
    workers: 1
    augmentation: {drop_inputs: 0.5, join: 0.4}
trainer:
  default_root_dir: runs/small/stage2
  max_steps: 1800  # longer runs overfit
  gradient_clip_val: 1.0
  val_check_interval: 0.25
