"""The built-in installer: dnsmasq, iPXE and an agent in a ramdisk."""
