# Ego3DLM at the paper's size, for GPUs. --data is a raw Nymeria folder, a folder of BVH files, or a corpus.
# The paper gives no step counts. These are about 50 passes over Nymeria's narrated windows, and untested.
data:
  rooms: 1  # for clips that have no scan
  image_model: ViT-B-32-quickgelu/openai
  question_model: Qwen/Qwen2.5-VL-7B-Instruct
stages: [tokenizer, evaluator, judge, stage1, stage2, stage3]
