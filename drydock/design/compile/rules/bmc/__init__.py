"""Rules about the nodes' management controllers."""
