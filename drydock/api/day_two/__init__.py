"""Routes for the care of nodes after their install."""
