"""A model that checks the README's three promises over random histories. docs/explanation/chaos.md describes it."""
