# Prints the HTTP status with which the node's API server answers the certificate and key in LOGIN.
no_proxies
printf %s "$LOGIN" >"$STATE/login.pem"
trap 'rm -f "$STATE/login.pem"' EXIT
curl --silent --show-error --insecure --max-time 20 --cert "$STATE/login.pem" --output /dev/null \
    --write-out '%{http_code}' "$SERVER/version"
