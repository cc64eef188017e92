# Hands the proxy to containerd, which pulls the images. Its network plugins must still reach DIRECT without one.
if [ -n "$http_proxy$https_proxy" ]; then
    mkdir -p "$DROP_INS"
    # A proxy's URL may hold a password, and every user can read a unit's own Environment.
    (umask 077 && printf "%s='%s'\n" HTTP_PROXY "$http_proxy" HTTPS_PROXY "$https_proxy" \
        NO_PROXY "${no_proxy:+$no_proxy,}$DIRECT" >"$DROP_INS/drydock-proxy.env")
    printf '[Service]\nEnvironmentFile=%s\n' "$DROP_INS/drydock-proxy.env" >"$DROP_INS/10-drydock-proxy.conf"
else
    rm -f "$DROP_INS/drydock-proxy.env" "$DROP_INS/10-drydock-proxy.conf"
fi
