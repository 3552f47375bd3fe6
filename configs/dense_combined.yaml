# Three planes of 128² with a volume of 32³.
inherit_from: dense_triplane.yaml
model:
  volume: {resolution: 32, levels: 3}
