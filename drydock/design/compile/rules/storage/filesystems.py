"""The built-in node drivers can make each volume and filesystem, and Linux knows its mount options."""

import re
from collections.abc import Iterator

from drydock.agent.block.filesystems import LEAST_XFS
from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.design.compile.rules.storage.volumes import size_of
from drydock.design.layout.storage_limits import holders, storage_limits, type_of
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.findings import Level
from drydock.objects.hosts import Filesystem, RaidArray
from drydock.objects.site import Node
from drydock.objects.sizes import MIB

# From mount(8), ext4(5), xfs(5) and swapon(8). Most also have a form that begins with `no`.
_FOR_ANY = """
    _netdev async atime auto comment context defaults defcontext dev diratime dirsync exec fscontext group iversion
    lazytime loud mand nofail nosymfollow owner private rbind relatime ro rootcontext rprivate rshared rslave rw
    seclabel shared silent slave strictatime suid sync user users
"""
_EXT = """
    abort acl auto_da_alloc barrier block_validity bsddf bsdgroups commit data data_err dax debug delalloc
    dioread_lock dioread_nolock discard errors grpid grpjquota grpquota i_version init_itable inlinecrypt
    inode_readahead_blks jqfmt journal_async_commit journal_checksum journal_dev journal_ioprio journal_path
    max_batch_time max_dir_size_kb mb_optimize_scan mbcache min_batch_time minixdf nobh noload norecovery nouid32
    prefetch_block_bitmaps prjquota quota resgid resuid sb stripe sysvgroups user_xattr usrjquota usrquota
"""
_XFS = """
    allocsize attr2 bsdgroups dax discard filestreams gqnoenforce gquota grpid grpquota ikeep inode32 inode64 largeio
    logbsize logbufs logdev noalign norecovery nouuid pqnoenforce pquota prjquota qnoenforce quota rtdev sunit swalloc
    swidth sysvgroups uqnoenforce uquota usrquota wsync
"""
_VFAT = """
    allow_utime check codepage debug discard dmask dos1xfloppy errors flush fmask gid iocharset nfs nonumtail quiet
    rodir shortname showexec sys_immutable time_offset tz uid umask uni_xlate usefree utf8
"""
_OWN = {"ext2": _EXT, "ext3": _EXT, "ext4": _EXT, "xfs": _XFS, "vfat": _VFAT, "swap": "discard pri sw"}
_OPTIONS = {kind: dict.fromkeys(f"{_FOR_ANY} {own}".split()) for kind, own in _OWN.items()}


def _faults(node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    yield from (Fault(identity, limit.field, limit.detail, Level.WARNING) for limit in storage_limits(node))
    for place, holder in holders(node):
        if not holder.filesystem:
            continue
        for detail in _unknown_options(holder.filesystem):
            yield Fault(identity, (*place.field, "filesystem", "mount_options"), detail, Level.WARNING)
        size = None if isinstance(holder, RaidArray) else size_of(holder)
        is_small = size and not size.is_share and not size.takes_the_rest and size.amount <= LEAST_XFS - MIB
        if is_small and holder.filesystem.fstype == "xfs":
            yield Fault(identity, (*place.field, "size"), f"xfs needs {LEAST_XFS // MIB} MiB", Level.WARNING)


def _unknown_options(filesystem: Filesystem) -> Iterator[str]:
    if known := _OPTIONS.get(kind := type_of(filesystem)):
        for option in re.findall(r'(?:[^,"]|"[^"]*")+', filesystem.mount_options):
            name = option.partition("=")[0]
            if name not in known and name.removeprefix("no") not in known and not name.startswith(("x-", "X-")):
                forms = [*known, *(f"no{one}" for one in known if not one.startswith("no"))]
                yield f"{kind} has no known mount option {quoted(name)}{did_you_mean(name, forms)}"


RULE = Rule(
    "DD2007",
    "Filesystems",
    "Change it: the netboot and MAAS drivers refuse what they cannot make, and a wrong mount option stops a boot.",
    lambda scope: scope.each_node(_faults, "storage"),
)
