# Takes the proxy from the file ENVIRONMENT. sudo keeps that from a script, unless PAM is set up to read it.
setting() {
    sed -n -E "s/^(export +)?$1=[\"']?([^\"']*)[\"']? *\$/\2/Ip" "$ENVIRONMENT" 2>/dev/null | tail -n 1
}
http_proxy=$(setting http_proxy) https_proxy=$(setting https_proxy) no_proxy=$(setting no_proxy)
if [ -n "$http_proxy$https_proxy" ]; then export http_proxy https_proxy no_proxy; fi
