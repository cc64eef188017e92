"""What the agent knows of block devices: which are one disk, what lies on them, and what can be made of them."""
