# Lone objects from 3,000 noisy points, on three planes of 64². For ShapeNet, set data.source to its folder.
inherit_from: dense_triplane64.yaml
model:
  frame: object
data:
  source: objects
  batch_size: 4
