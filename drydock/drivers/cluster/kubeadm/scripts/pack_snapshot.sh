# Compresses TARGET into PACKED. With REMOVE, TARGET then goes.
(umask 077 && gzip --fast <"$TARGET" >"$PACKED")
[ -z "$REMOVE" ] || rm "$TARGET"
