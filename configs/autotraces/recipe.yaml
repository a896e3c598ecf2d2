# AutoTraces at the size of its smaller model, for GPUs. --data is a folder of odometry files with their videos.
data:
  kind: waypoints
  interval: 1.0
  image_model: ViT-L-14-quickgelu/openai
  rationale_model: Qwen/Qwen2.5-VL-7B-Instruct  # null words all rationales by rule
  rationale_every: 1
  observed: 8
  steps: 10
stages: [stage1, stage2]
