# Prints the version of PACKAGE that an install would bring, or nothing if that is not known. dnf keeps an installed one.
command -v containerd >/dev/null ||
    timeout 60 dnf --quiet repoquery --whatprovides "$PACKAGE" --queryformat '%{version}\n' | sort -V | tail -n 1
