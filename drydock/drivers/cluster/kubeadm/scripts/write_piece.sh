# Ends PACKED with CONTENT, which is in base64, as its piece NUMBER. The earlier pieces have BYTES each.
umask 077
mkdir -p "${PACKED%/*}"
printf %s "$CONTENT" | base64 -d | dd of="$PACKED" bs="$BYTES" seek="$NUMBER" iflag=fullblock status=none
