"""What is known of nodes, clusters, designs, plans and callers."""
