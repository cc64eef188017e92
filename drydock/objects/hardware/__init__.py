"""What a BMC reports of its machine's hardware, and what a design wants of it."""
