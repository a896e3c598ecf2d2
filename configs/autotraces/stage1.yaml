# Stage 1: LoRA learns to write rationales. Coordinates are still text.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args: {pretrained: Qwen/Qwen2-0.5B-Instruct, lora_rank: 16}
    encoders:
      video:
        class_path: kinelm.encoders.CLIPVideoProjector
        init_args: {feature_dim: 768, image_model: ViT-L-14-quickgelu/openai}
    tasks:
      rationale:
        prompt: >-
          A robot saw <video>{video}</video>, one frame a second, at the positions {history_text:text}
          Its goal is {goal_text:text} Name the obstacles, then say how it should move.
        answer: [" Answer:", {text: rationale, max_tokens: 96}]
    learning_rate: 2.0e-4
    warmup_steps: 100
evaluation:
  enabled: false
data:
  class_path: kinelm.data.paths.PathData
  init_args:
    corpus: runs/autotraces/corpus
    steps: 10
    goal_steps: 20
    batch_size: 16
    variation: {goal: 0.8}
    workers: 2
trainer:
  default_root_dir: runs/autotraces/stage1
  max_steps: 2000
  gradient_clip_val: 1.0
  limit_val_batches: 20
