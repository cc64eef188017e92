# Fails unless keepalived runs, and an API server answers at the virtual IP.
systemctl is-active --quiet "$ADDRESS_SERVICE" || { echo "$ADDRESS_SERVICE is not running" >&2 && exit 1; }
(SERVER=$VIRTUAL_URL && api_answers) || { echo "no API server is ready at $VIRTUAL_IP" >&2 && exit 1; }
