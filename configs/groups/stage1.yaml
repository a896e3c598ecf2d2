# Everything is trained from scratch, in one stage. Each file in variants/ changes one thing: give it as a second --config.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    language_model:
      class_path: kinelm.language.CausalLM
      init_args:
        text_corpus: runs/groups/corpus/text
        text_size: 512
        config:
          model_type: qwen2
          hidden_size: 64
          intermediate_size: 128
          num_hidden_layers: 2
          num_attention_heads: 4
          num_key_value_heads: 4
          max_position_embeddings: 2048
          initializer_range: 0.08
          rope_parameters: {rope_type: default, rope_theta: 1000.0}
    encoders:
      group:
        class_path: kinelm.encoders.GroupEncoder
        init_args:
          human:
            class_path: kinelm.encoders.HumanEncoder
            init_args: {out_dim: 64, layout: body13, dimensions: 3, rate: 4.0, stride: 2}
          frames: 3
    tasks:
      question:
        prompt: "{group}{question:text}<answer>"
        answer:
          - {text: answer, max_tokens: 24}
    muon: true
    learning_rate: 4.0e-3
    weight_decay: 0.01
    warmup_steps: 50
data:
  class_path: kinelm.data.groups.GroupData
  init_args:
    corpus: runs/groups/corpus
    batch_size: 32
    eval_batch_size: 128
trainer:
  default_root_dir: runs/groups/stage1
  max_steps: 700
  gradient_clip_val: 1.0
