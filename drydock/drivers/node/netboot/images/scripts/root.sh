#!/bin/sh
# Runs inside a fresh Debian tree and takes out what belongs to the machine that built it.
set -eu
rm -f /etc/ssh/ssh_host_* /etc/hostname /etc/resolv.conf /var/lib/dbus/machine-id /etc/dpkg/dpkg.cfg.d/99mmdebstrap
: >/etc/machine-id
sed -i '/^ARRAY/d' /etc/mdadm/mdadm.conf

# sshd takes the first value that it reads, so a file with a lower number can allow passwords again.
printf 'PasswordAuthentication no\nKbdInteractiveAuthentication no\n' >/etc/ssh/sshd_config.d/90-drydock.conf
# smartctl is there for people. Its daemon fails where a RAID controller hides every drive.
systemctl disable smartmontools.service

# A swap device of the build machine would make every boot wait for it.
echo RESUME=none >/etc/initramfs-tools/conf.d/resume
# The hook of initramfs-tools picks a checker by the build machine's root filesystem unless it is told.
echo FSTYPE=ext4,xfs >/etc/initramfs-tools/conf.d/fsck
# That of amd64-microcode does nothing unless the build machine's CPU is AMD's. Intel's takes every model by default.
amd=/etc/default/amd64-microcode
if [ -f $amd ]; then
    cp -p $amd /tmp/amd64-microcode
    echo AMD64UCODE_INITRAMFS=early >>$amd
fi
update-initramfs -c -k "$(ls /lib/modules)"
[ ! -f $amd ] || mv /tmp/amd64-microcode $amd
rm /etc/initramfs-tools/conf.d/fsck
