# Prints piece NUMBER of PACKED in base64, or nothing past its end. Pieces have BYTES each.
[ -r "$PACKED" ] || { echo "$PACKED is gone" >&2 && exit 1; }
dd if="$PACKED" bs="$BYTES" skip="$NUMBER" count=1 iflag=fullblock status=none | base64 --wrap=0
