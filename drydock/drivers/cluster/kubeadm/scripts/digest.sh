sha256sum <"$PACKED" | cut -d ' ' -f 1
