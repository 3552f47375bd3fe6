# Objects from coarse occupancy grids of 32³, in a volume.
inherit_from: objects_grid32.yaml
model:
  input: voxels
