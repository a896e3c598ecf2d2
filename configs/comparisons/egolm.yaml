# EgoLM, instruction tuned: it tracks, narrates, and continues its own past from motion tokens alone. It has no
# scene. After configs/small/stage2.yaml.
model:
  class_path: kinelm.baselines.Separate
  prior_init_args: keep
  init_args:
    candidates: 0
    tasks:
      tracking:
        prompt: "<tracking>{tracking}"
        answer: ["<past>", {motion: past_motion}, "<end>"]
      narration:
        prompt: "<tracking>{tracking}"
        answer: ["<narration>", {text: past_text, max_tokens: 32}, "<end>"]
        weight: 0.7
      motion_to_motion:
        prompt: "<motion>"
        answer: ["<past>", {motion: past_motion}, "<future>", {motion: future_motion, sampled: true}, "<end>"]
trainer:
  default_root_dir: runs/comparisons/egolm
