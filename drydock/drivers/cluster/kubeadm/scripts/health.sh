# Fails unless the node's API server, controller manager and scheduler are well.
no_proxies
kube get --raw=/readyz --request-timeout=30s
for component in controller-manager:10257 scheduler:10259; do
    # Their certificates are self-signed.
    curl --silent --fail --insecure --max-time 20 "https://127.0.0.1:${component#*:}/healthz" ||
        { echo "the ${component%:*} does not answer" >&2 && exit 1; }
done
