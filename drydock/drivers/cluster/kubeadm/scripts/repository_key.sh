# Saves the key that signs REPOSITORY as KEY_FILE: the text REPOSITORY_KEY, or else what KEY_URL holds.
if [ -n "$REPOSITORY" ]; then
    mkdir -p "${KEY_FILE%/*}"
    if [ -n "$REPOSITORY_KEY" ]; then
        printf '%s\n' "$REPOSITORY_KEY" >"$KEY_FILE"
    else
        curl --silent --show-error --fail --location --retry 3 --output "$KEY_FILE" "$KEY_URL"
    fi
fi
