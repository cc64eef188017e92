"""The limit on a process's open files, of which each connection and each listener is one."""

import resource


def allow_open_files(count: int) -> None:
    """Raise the limit to `count`, or as far as the hard limit allows. The usual one is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (count if hard == resource.RLIM_INFINITY else min(count, hard), hard)
        )
