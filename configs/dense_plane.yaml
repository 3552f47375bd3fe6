# The ground plane alone, at 128².
inherit_from: dense_triplane.yaml
model:
  planes: {axes: [xz]}
