"""Renders a design's templates, in a process with limits."""
