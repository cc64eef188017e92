# Prints "quorum" if the node's etcd is part of one: it says that it is healthy, or its API server is ready.
no_proxies
for host in 127.0.0.1 '[::1]'; do
    if curl --silent --max-time 20 "http://$host:2381/health" | grep -q '"health":"true"'; then echo quorum; fi
done
if api_answers >/dev/null 2>&1; then echo quorum; fi
