"""Shows a design to people: renderings, explanations, differences and schemas."""
