# The baseline, with the same Human Encoder and number of key frames.
model:
  init_args:
    learning_rate: 6.0e-3  # its best on the val split
    encoders:
      group:
        class_path: kinelm.encoders.CrossTalker
        init_args:
          human:
            class_path: kinelm.encoders.HumanEncoder
            init_args: {out_dim: 64, layout: body13, dimensions: 3, rate: 4.0, stride: 2}
          frames: 3
