# Prints its argument as a JSON string, without the characters that are not printable ASCII.
json() {
    printf '"%s"' "$(printf %s "$1" | LC_ALL=C tr -cd '\12\40-\176' | sed -e 's/[\\"]/\\&/g' -e '$!s/$/\\n/' | tr -d '\n')"
}

# post URL HEADER BODY tries until the service answers, and fails if it refuses.
post() {
    while :; do
        # The header holds a secret, so it stays off the command line.
        answer=$(printf '%s\n' "$2" | curl --silent --show-error --globoff --noproxy '*' --max-time 60 --output /dev/null \
            --write-out '%{http_code}' --header @- --header 'Content-Type: application/json' --data-binary "$3" "$1")
        case $answer in
            2??) return 0 ;;
            3?? | 4??) echo "drydock: $1 answered $answer" >&2 && return 1 ;;
        esac
        sleep 2
    done
}
