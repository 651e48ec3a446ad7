"""Reads the commands that the manual shows."""

import re

from harness import ROOT

PAGES = ["README.md", *sorted(f"doc/{path.name}" for path in (ROOT / "doc").glob("*.md"))]


def blocks_in(text):
    """The commands of each shell block, with continued lines joined and comments dropped."""
    return [[re.sub(r" +#.*", "", line) for line in re.sub(r"\\\n +", "", block).splitlines()]
            for block in re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)]


def commands_under(page, heading):
    section = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [command for block in blocks_in(section) for command in block]
