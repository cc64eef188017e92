"""A simulated rack. It speaks the real protocols, and no driver knows of it."""
