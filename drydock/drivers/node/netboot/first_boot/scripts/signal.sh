# Reports a boot action's result to Drydock.
usage() {
    echo "usage: BOOTACTION_KEY=KEY drydock-signal URL success|failure [MESSAGE], or URL run COMMAND" >&2
    exit 2
}

[ $# -ge 2 ] && [ -n "${BOOTACTION_KEY:-}" ] || usage
url=$1 result=$2 status=0
shift 2
message=$*
if [ "$result" = run ] && [ $# -gt 0 ]; then
    "$@"
    status=$?
    message="$1 ended with status $status"
    [ $status = 0 ] && result=success || result=failure
fi
case $result in
    success) is_error=false ;;
    failure) is_error=true ;;
    *) usage ;;
esac
details=${message:+"{\"message\": $(json "$message"), \"error\": $is_error}"}
post "$url" "X-Bootaction-Key: $BOOTACTION_KEY" "{\"status\": \"$result\", \"details\": [$details]}" || exit 1
exit $status
