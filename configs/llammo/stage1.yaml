# The paper freezes a Human Encoder that was trained beforehand. This stage trains it, with the other
# encoders, against the frozen language model. The paper names neither that model nor any width.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args:
        pretrained: openai-community/gpt2-medium
        lora_rank: 64
    encoders:
      group:
        class_path: kinelm.encoders.GroupEncoder
        init_args:
          human:
            class_path: kinelm.encoders.HumanEncoder
            init_args:
              out_dim: 256
              layout: body13
              rate: 10.0
              stride: 2
              layers: 2
              image_model: ViT-B-32-quickgelu/openai
              feature_dim: 512
          frames: 32
          heads: 8
    tasks:
      question:
        prompt: "<people>{group}\nQuestion: {question:text}\nAnswer:"
        answer:
          - {text: answer, max_tokens: 128}
    freeze: [language_model.backbone]
    learning_rate: 4.0e-4
    warmup_steps: 200
data:
  class_path: kinelm.data.groups.GroupData
  init_args:
    corpus: runs/llammo/corpus
    batch_size: 16
    workers: 4
trainer:
  default_root_dir: runs/llammo/stage1
  max_epochs: 1
  gradient_clip_val: 1.0
