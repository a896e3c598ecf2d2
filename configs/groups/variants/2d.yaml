# For keypoints in images, and so for video alone. 3D groups are seen through random cameras.
model:
  init_args:
    encoders:
      group:
        init_args: {human: {init_args: {dimensions: 2}}}
