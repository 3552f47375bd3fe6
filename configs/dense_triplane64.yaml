# Three planes of 64², for rooms.
inherit_from: dense_triplane.yaml
model:
  planes: {resolution: 64, levels: 4}
