"""Booting the ramdisk through a signed shim and GRUB, for machines that enforce Secure Boot."""
