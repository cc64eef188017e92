"""What a Cluster document means for nodes: which are chosen, and what is installed on them."""
