"""A model that checks the README's three promises over random histories. docs/chaos.md describes it."""
