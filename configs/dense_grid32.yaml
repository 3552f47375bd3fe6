# A volume of 32³, for rooms.
inherit_from: dense_grid64.yaml
model:
  volume: {resolution: 32, levels: 3}
