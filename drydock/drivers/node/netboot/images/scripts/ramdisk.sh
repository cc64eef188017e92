#!/bin/sh
# Runs inside a fresh Debian tree and packs it as /tmp/kernel and /tmp/initrd, with the signed loaders beside them.
set -eu
for package in /tmp/*.deb; do dpkg-deb --extract "$package" /tmp/loaders; done
for loader in shim/shimx64.efi grub/x86_64-efi-signed/grubnetx64.efi grub/x86_64-efi-signed/gcdx64.efi; do
    cp "/tmp/loaders/usr/lib/$loader.signed" "/tmp/${loader##*/}"
done
mv /boot/vmlinuz-* /tmp/kernel
version=$(ls /lib/modules)
cd "/lib/modules/$version"

# Keep the drivers for disks, wired NICs, keyboards and BMCs, and whatever those depend on.
drivers='ata|block|char/ipmi|char/hw_random|hid/(hid-generic|usbhid)|hv|md|message|nvme/host|pci|scsi|virtio'
drivers="$drivers|i2c/busses/i2c-(designware|i801|ismt|piix4)" # Some BMCs are reached over SMBus, with ipmi_ssif.
drivers="$drivers|net/(bonding|ethernet|phy|mdio|hyperv|vmxnet3|virtio_net|usb)|usb/(host|storage)"
wanted="^kernel/(drivers/($drivers)|fs/(ext4|xfs|fat|nls|squashfs|overlayfs|efivarfs)|(arch/x86/)?crypto|lib|net/8021q)"
grep -E "$wanted" modules.dep | tr -d : | tr ' ' '\n' | sort -u >/tmp/kept
find kernel -type f | sort | comm -23 - /tmp/kept | xargs rm
depmod "$version"

# The kernel takes microcode only from uncompressed archives at the front of its initrd
# (Linux, Documentation/arch/x86/microcode.rst).
: >/tmp/initrd
if [ -d /lib/firmware/amd-ucode ]; then
    mkdir -p /tmp/amd/kernel/x86/microcode
    cat /lib/firmware/amd-ucode/*.bin >/tmp/amd/kernel/x86/microcode/AuthenticAMD.bin
    (cd /tmp/amd && find kernel | cpio --quiet -o -H newc) >>/tmp/initrd
fi
if [ -d /lib/firmware/intel-ucode ]; then
    iucode_tool --quiet --write-earlyfw=/tmp/intel.cpio /lib/firmware/intel-ucode
    cat /tmp/intel.cpio >>/tmp/initrd
fi
# Of the firmware, keep what those drivers ask for.
if [ -d /lib/firmware ]; then
    xargs modinfo -F firmware </tmp/kept | (cd /lib/firmware && xargs -r realpath -qe || true) | sort -u >/tmp/firmware
    find "$(realpath /lib/firmware)" -type f | sort | comm -23 - /tmp/firmware | xargs -r -d '\n' rm
fi

# Assembling an array or activating a volume group writes to its disks, and those may not be ours to write.
rm -f /lib/udev/rules.d/*-md-raid-assembly.rules /lib/udev/rules.d/69-lvm*.rules

cd /
mv /tmp/init.sh /init
mv /tmp/dhcp.sh /etc/udhcpc.sh
chmod 755 /init /etc/udhcpc.sh
rm -rf /boot/* /var/lib/apt /var/lib/dpkg /var/cache/* /var/log/* /etc/apt /etc/dropbear/* /etc/mdadm/mdadm.conf
rm -rf /usr/share/doc /usr/share/man /usr/share/info /usr/share/locale /usr/share/zoneinfo /usr/share/perl5
# mtools does not start without FAT's code page.
find /usr/lib/*/gconv -name '*.so' ! -name IBM850.so -delete
rm -rf /usr/lib/*/perl-base /usr/lib/*/libicu* /usr/lib/*/libapt* /usr/lib/apt
echo ramdisk >/etc/hostname
echo '127.0.0.1 localhost' >/etc/hosts
: >/etc/resolv.conf
python3 -m compileall -q /opt
find . \( -path './proc/*' -o -path './sys/*' -o -path './dev/*' -o -path './tmp/*' \) -prune -o -print |
    cpio --quiet -o -H newc | zstd -q -6 -T0 >>/tmp/initrd
