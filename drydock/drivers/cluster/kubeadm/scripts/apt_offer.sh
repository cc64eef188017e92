# Prints the version of PACKAGE that an install would bring, or nothing if apt has no lists yet.
apt-cache policy "$PACKAGE" | sed -n 's/^ *Candidate: //p'
