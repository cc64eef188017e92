from contextlib import ExitStack

import pytest

from tests.support.maas import maas_site


@pytest.fixture
def open_maas_site(open_site):
    """Like `open_site`, but it returns the site and its MAAS stand-in."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(maas_site(open_site, *arguments, **options))
