# Stage II: spatial reasoning, past and future motion, and a sentence about each, in one answer.
# Questions stay in the mix, so that `kinelm ask` works with the finished model.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [bundled, runs/video/stage1/last.ckpt]
    tasks:
      motion:
        weight: 3
        prompt: "<scene>{scene}<video>{video}<tracking>{tracking}"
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
      semantic:
        weight: 1
        prompt: "<scene>{scene}<video>{video}<question>{question:text}"
        answer:
          - "<answer>"
          - {text: answer, max_tokens: 16}
          - "<end>"
    corruption: 0.3
    learning_rate: 5.0e-4
    weight_decay: 0.1
    warmup_steps: 20
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/video/corpus
    batch_size: 16
    augmentation: {drop_inputs: 0.3}
trainer:
  default_root_dir: runs/video/stage2
  max_steps: 300
  gradient_clip_val: 1.0
  limit_val_batches: 2
