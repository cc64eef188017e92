"""Claims due tasks, runs one step of each, and stores what came of it."""
