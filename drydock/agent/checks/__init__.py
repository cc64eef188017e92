"""What an install finds out before it writes to any disk."""
