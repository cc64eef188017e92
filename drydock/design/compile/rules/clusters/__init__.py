"""Rules about clusters and their templates."""
