# Installs PACKAGES. The names in HELD are then hidden from the node's own updates.
# A version may end in a star.
set -f
if [ -n "$REPOSITORY" ]; then
    mkdir -p /etc/yum.repos.d
    printf '%s\n' '[drydock-kubernetes]' name=Kubernetes "baseurl=$REPOSITORY" gpgcheck=1 "gpgkey=file://$KEY_FILE" \
        "excludepkgs=$HELD" >/etc/yum.repos.d/drydock-kubernetes.repo
fi
if [ -n "$PACKAGES" ]; then
    # The lists that dnf has kept may be those of the last minor version, under the same name.
    dnf --assumeyes --refresh --setopt=install_weak_deps=False --disableexcludes=drydock-kubernetes install $PACKAGES
fi
