"""LLaMMo's encoder of a group, its parts, and the LLaMo-CT baseline. `kinelm.encoders` has each by name."""
