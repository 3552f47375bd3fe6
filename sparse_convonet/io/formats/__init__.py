"""One module for each family of formats. Its `read(path)` returns the file's `Contents`."""
