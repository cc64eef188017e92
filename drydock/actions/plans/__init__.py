"""Plans: what it takes to bring the nodes to a design, and carrying that out."""
