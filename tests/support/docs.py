"""Extracting the examples from the documentation."""

import re

from tests.support.system import PROJECT_ROOT

DOC_PAGES = sorted(
    [*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md"), PROJECT_ROOT / "models/README.md"]
)


def extract_code_blocks(page, language_pattern):
    """Return the fenced code blocks of `page`, which is an absolute path or a file name in docs/."""
    text = (PROJECT_ROOT / "docs" / page).read_text()
    return re.findall(rf"(?ms)^```(?:{language_pattern})\n(.*?)^```", text)


def find_example(page, substring):
    """Return the only code block of `page` that contains `substring`."""
    (block,) = [block for block in extract_code_blocks(page, r"\w+") if substring in block]
    return block
