#!/bin/sh
# Runs inside the Debian tree that every stand-in is made from, and leaves it as a publisher would.
set -eu
rm -f /etc/ssh/ssh_host_* /etc/hostname /etc/resolv.conf /var/lib/dbus/machine-id /etc/dpkg/dpkg.cfg.d/99mmdebstrap
: >/etc/machine-id

# With its datasource named, cloud-init probes for no metadata service. RSA keys would take an emulated guest minutes.
cat >/etc/cloud/cloud.cfg.d/99-stand-in.cfg <<END
datasource_list: [NoCloud, None]
ssh_genkeytypes: [ed25519]
END
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service
systemctl disable NetworkManager

# Ignition's openstack provider also asks a metadata address. So this initramfs gets no network service and no driver
# for a NIC, and Ignition a network namespace of its own with no route: nothing can be sent.
ignition=/usr/lib/dracut/modules.d/30ignition
sed -i 's/echo qemu systemd url-lib network/echo systemd/' $ignition/module-setup.sh
grep -q '^ *echo systemd$' $ignition/module-setup.sh
sed -i '/^\[Service\]/a PrivateNetwork=yes' $ignition/ignition-fetch.service $ignition/ignition-fetch-offline.service
version=$(ls /lib/modules)
# Ignition labels the files that it writes, and there is no SELinux policy to do that by.
dracut --force --no-hostonly --nostrip --no-early-microcode --compress 'zstd -3' \
    --modules 'bash base systemd systemd-initrd dracut-systemd rootfs-block udev-rules kernel-modules ignition' \
    --drivers 'virtio_pci virtio_blk nvme xfs vfat nls_cp437 nls_ascii nls_utf8' --filesystems 'ext4 xfs vfat' \
    --include /usr/bin/true /usr/sbin/setfiles "/boot/initrd.img-$version" "$version"
if lsinitrd "/boot/initrd.img-$version" | grep -E 'kernel/drivers/net/.*\.ko|bin/(dhclient|NetworkManager)|/systemd-networkd$'; then
    echo 'The initramfs could reach a network.' >&2
    exit 1
fi
