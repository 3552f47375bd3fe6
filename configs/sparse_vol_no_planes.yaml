# The sparse model with its volume alone.
inherit_from: sparse_vol.yaml
model:
  planes: null
  compass_planes: null
