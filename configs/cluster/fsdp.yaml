# Shards a large backbone's weights and optimiser state, for Stages I and II. Give it after the stage's own file.
trainer:
  accelerator: cuda
  devices: 8
  precision: bf16-mixed
  gradient_clip_val: null  # Lightning cannot clip by norm under FSDP
  strategy:
    class_path: kinelm.training.sharding.ShardedBackbone
evaluation:
  # Each process would decode for a different number of steps, and sharded layers need them in lockstep.
  enabled: false
