# Objects from coarse occupancy grids of 32³, on three planes.
inherit_from: objects_triplane.yaml
model:
  input: voxels
