import re

from tests.support.site_documents import compiled, said
from tools import design_reference


def test_the_reference_page_is_current():
    assert design_reference.PAGE.read_text() == design_reference.page(), "run: python -m tools.design_reference"


def test_the_guides_examples_make_a_valid_site():
    examples = re.findall(r"```yaml\n(.*?)```", design_reference.PAGE.with_name("designs.md").read_text(), re.DOTALL)
    design = compiled("---\n".join(examples))
    assert said(design) == []
    assert (design.site.nodes["n1"].image, design.site.nodes["n2"].image) == ("bookworm", "trixie")
