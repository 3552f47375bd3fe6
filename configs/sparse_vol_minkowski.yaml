# sparse_vol.yaml on MinkowskiEngine, which `sparse-convonet install-minkowski` builds.
inherit_from: sparse_vol.yaml
engine: minkowski
