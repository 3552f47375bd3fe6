"""One module for each format in which meshes are written."""
