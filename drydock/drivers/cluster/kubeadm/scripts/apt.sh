# Installs PACKAGES, and keeps the names in HELD at the versions that they then have.
export DEBIAN_FRONTEND=noninteractive
get() { apt-get --quiet --yes -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold "$@"; }
# A version may end in a star.
set -f
if [ -n "$REPOSITORY" ]; then
    printf 'deb [signed-by=%s] %s /\n' "$KEY_FILE" "$REPOSITORY" >/etc/apt/sources.list.d/drydock-kubernetes.list
fi
if [ -n "$PACKAGES" ]; then
    # Finishes what a stopped job left half done. If it is only that dpkg is busy, apt waits.
    dpkg --configure --pending || true
    # The lock on the lists is not one that apt waits for, and a node that has just booted may be refreshing them.
    tries=1
    until get update; do
        [ $((tries += 1)) -le 20 ] || exit 1
        sleep 6
    done
    get install --no-install-recommends --allow-change-held-packages --allow-downgrades $PACKAGES
    [ -z "$HELD" ] || apt-mark hold $HELD
fi
