# Runs kubectl with the shell words in ARGUMENTS, and gives it INPUT.
printf %s "$INPUT" | eval "kube $ARGUMENTS"
