"""MinkowskiEngine: the engine that runs on it, and how it is fetched, patched and built."""
