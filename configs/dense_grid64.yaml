# The paper's volume of 64³, for rooms.
inherit_from: dense_triplane.yaml
model:
  planes: null
  volume: {resolution: 64, levels: 4}
