rm -f "$TARGET"
