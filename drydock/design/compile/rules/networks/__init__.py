"""Rules about networks, links, interfaces and addresses."""
