# PointConv: PointNet++ features, weighted by a Gaussian kernel.
inherit_from: onet.yaml
model:
  kind: pointconv
  spread: 0.2
