"""Renders Deckhand's layered documents: parents, replacements and substitutions.

Only Drydock's documents and those that they draw on are rendered. Data is shared and never changed in place.
"""
