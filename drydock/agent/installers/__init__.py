"""One installer for each kind of image, behind one interface."""
