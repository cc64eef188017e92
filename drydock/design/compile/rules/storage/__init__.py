"""Rules about disks, volumes and filesystems."""
