# The shipped weights, adapted to your own scans or meshes: add data.scans=FOLDER or data.furniture=FOLDER.
inherit_from: sparse_vol.yaml

model:  # as they are
  passes: 1
  plane_pixel: 4
  trim: 2.6
  compass_planes: null

training:
  minutes: 5
  start_from: shipped
  learning_rate: 0.002
  guided_steps: 0
