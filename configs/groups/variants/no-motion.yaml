# Every keypoint is zero. The model still has the question, the names, and who is there when.
data:
  init_args: {motion: false}
