# Writes FILES, and runs kubeadm with the shell words in ARGUMENTS.
no_proxies
write_files
trap 'rm -f "$STATE/kubeadm.yaml"' EXIT
tries=1
until { errors=$(eval "kubeadm $ARGUMENTS" 2>&1 >&3); } 3>&1; do
    printf '%s\n' "$errors"
    # The preflight changes nothing, and gives up on a busy runtime after two seconds.
    case $errors in
        *"phase preflight"*DeadlineExceeded*) [ $((tries += 1)) -le 5 ] || exit 1 ;;
        *) exit 1 ;;
    esac
    sleep 5
done
printf %s "$errors"
