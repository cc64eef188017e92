"""Finds the programs with which images are read."""

import shutil

from drydock.objects.errors import DrydockError


class CannotLookError(DrydockError):
    """This host cannot look into the image, which says nothing against the image."""


def program(name: str, package: str) -> str:
    # An ordinary user's PATH lacks the sbin folders.
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin"):
        return found
    raise CannotLookError(f"that needs {name}: apt-get install {package}")
