# LLaMMo for two cores. --data is a folder that holds the two sets below, any folder of BVH files, a corpus,
# or a folder of your own groups with questions.csv. Without it, groups are composed from generated motion.
data:
  kind: groups
  sets: [cmu, accad]
  generate: 30
  compose: {train: 16800, val: 1260, test: 4200}
  sizes: [3, 4, 5, 6, 8, 12]
stages: [stage1]
