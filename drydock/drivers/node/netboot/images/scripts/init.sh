#!/bin/sh
# Process 1 of the ramdisk. If it ended the kernel would panic, so it outlives the agent.
export PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
# Neither the kernel nor udev makes these links, and packages' scripts use them.
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mkdir -p /dev/pts
mount -t devpts devpts /dev/pts
mount -t tmpfs -o mode=755 tmpfs /run
# It leaves 128 MiB for programs. An image that is too large then fills it, and does not get the agent killed.
available=$(sed -n 's/^MemAvailable: *\([0-9]*\) kB$/\1/p' /proc/meminfo)
mount -t tmpfs -o "size=$((available - 131072))k" tmpfs /tmp
if [ -d /sys/firmware/efi ]; then
    modprobe efivarfs
    mount -t efivarfs efivarfs /sys/firmware/efi/efivars
fi

/lib/systemd/systemd-udevd --daemon
udevadm trigger --type=subsystems --action=add
udevadm trigger --action=add
udevadm settle

PYTHONPATH=/opt python3 -u -m drydock.agent

while :; do sleep 3600; done
