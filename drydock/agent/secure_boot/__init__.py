"""Installing a system that starts under UEFI Secure Boot."""
