"""The engine: it claims due steps, runs them in pools under deadlines and guards, and stores their outcomes."""
