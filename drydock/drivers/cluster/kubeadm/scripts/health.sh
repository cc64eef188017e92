# Fails unless the node's API server, controller manager and scheduler are well.
no_proxies
api_answers || { echo "the API server is not ready" >&2 && exit 1; }
for component in controller-manager:10257 scheduler:10259; do
    # Their certificates are self-signed.
    curl --silent --fail --insecure --max-time 20 "https://127.0.0.1:${component#*:}/healthz" ||
        { echo "the ${component%:*} does not answer" >&2 && exit 1; }
done
