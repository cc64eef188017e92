"""Holds the serial consoles that installs record and people watch, from each orchestrator."""
