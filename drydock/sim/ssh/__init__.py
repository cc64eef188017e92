"""The simulated BMCs' SSH, which leads to their machines' serial consoles."""
