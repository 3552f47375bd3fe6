"""Generated scenes, as solids with signed distances."""
