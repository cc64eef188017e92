"""One file per change of schema. A released one is never edited."""
