# Give after a stage's own file: kinelm fit --config STAGE.yaml --config configs/cluster/ddp.yaml
trainer:
  accelerator: cuda
  devices: 8  # per node; data.batch_size is per GPU
  num_nodes: 1
  precision: bf16-mixed
  strategy:
    class_path: lightning.pytorch.strategies.DDPStrategy
    dict_kwargs: {gradient_as_bucket_view: true}
