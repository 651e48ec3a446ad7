#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Writes a C header with the reserved bits of each command, read from mlx5_ifc.h's notation.

usage: reserved.py OUTPUT HEADER...
"""

import math
import re
import sys
from pathlib import Path

LAYOUT = re.compile(r"^(struct|union) mlx5_ifc_(\w+)_bits \{(.*?)^\};", re.S | re.M)
MEMBER = re.compile(r"(?:u8|(?:struct|union) mlx5_ifc_(\w+)_bits)\s+(\w+)\s*((?:\[\w*\])*);")
INNER = re.compile(r"(struct|union) \{([^{}]*)\}\s*(\w*)")
UID = slice(0x10, 0x20)  # Linux names it only in the commands where the kernel itself sets it


def number(size: str) -> int:
    """An array's length; one that is open, or named by a macro, counts as empty."""
    return int(size, 16) if size.startswith("0x") else int(size) if size.isdigit() else 0


def bits(layouts: dict[str, tuple[str, str]], name: str) -> str:
    """One character per bit: r where it is reserved, a dot where it has a meaning."""
    keyword, body = layouts[name]
    while nested := INNER.search(body):
        alias = f"{name}_{nested.start()}"
        layouts[alias] = nested[1], nested[2]
        body = body.replace(nested[0], f"struct mlx5_ifc_{alias}_bits {nested[3] or alias}", 1)
    members = []
    for inner, field, sizes in MEMBER.findall(body):
        unit = bits(layouts, inner) if inner else "r" if field.startswith("reserved") else "."
        members.append(unit * math.prod(map(number, re.findall(r"\[(\w*)\]", sizes))))
    if keyword == "union":
        return "." * max(map(len, members), default=0)
    own = "".join(members)
    extra = bits(layouts, f"{name}_devx") if f"{name}_devx" in layouts else ""
    return "".join(map(min, own, extra.ljust(len(own), "r")))


def main(output: str, *headers: str) -> None:
    text = re.sub(r"/\*.*?\*/", "", "".join(Path(h).read_text() for h in headers), flags=re.S)
    layouts = {name: (keyword, body) for keyword, name, body in LAYOUT.findall(text)}
    lines = []
    for name in list(layouts):
        if name.endswith("_in"):
            layout = list(bits(layouts, name))
            layout[UID] = "." * (UID.stop - UID.start)
            spans = "".join(f"{{{m.start()}, {m.end()}}}, "
                            for m in re.finditer("r+", "".join(layout)))
            lines.append(f"#define RESERVED_{name} {{{spans}{{0, 0}}}}\n")
    Path(output).write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
