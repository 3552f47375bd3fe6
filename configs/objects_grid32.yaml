# Lone objects in a volume of 32³.
inherit_from: objects_triplane.yaml
model:
  planes: null
  volume: {resolution: 32, levels: 3}
