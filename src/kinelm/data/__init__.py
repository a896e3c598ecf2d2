"""The corpus, and the way from its clips to batches."""
