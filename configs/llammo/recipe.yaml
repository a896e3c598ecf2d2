# LLaMMo as the paper trains it, for GPUs. --data is a folder of your groups with questions.csv, a corpus of
# groups, or clips of single people to compose groups from. The paper uses eight devices.
data:
  kind: groups
  sets: [cmu, accad]
  compose: {train: 200000, val: 2000, test: 5000}
  sizes: [3, 4, 6, 8, 12, 22]
  rate: 10.0
  features: ViT-B-32-quickgelu/openai
stages: [stage1, stage2]
