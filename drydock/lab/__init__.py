"""QEMU guests behind emulated BMCs, on a network that reaches nothing else."""
