"""The paper's data: rooms and objects in the unit cube, generated or on disk."""
