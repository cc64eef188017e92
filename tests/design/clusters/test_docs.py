import re
from importlib import resources
from pathlib import Path

import pytest

from tests.support.site_documents import compiled, said


@pytest.mark.parametrize("page", ["clusters.md", "kubeadm.md"])
def test_the_example_fits_the_example_site(page):
    (example,) = re.findall(
        r"```yaml\n(.*?)```", (Path(__file__).parents[3] / "docs/how-to" / page).read_text(), re.DOTALL
    )
    design = compiled(f"{(resources.files('drydock') / 'examples/two-racks.yaml').read_text()}---\n{example}")
    assert (said(design), len(design.site.clusters)) == ([], 1)
