# The fully convolutional model, in metres: trained on crops of 25 voxels, and run by windows of 90 with 160³ input.
inherit_from: dense_grid64.yaml
model:
  kind: windows
  voxel_size: 0.02
  crop: 25
  window: 90
  volume: {resolution: 160}
data:
  queries: 1024
