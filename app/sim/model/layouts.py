#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Writes a C header with the fields and reserved bits of layouts in mlx5_ifc.h's notation.

usage: layouts.py OUTPUT HEADER...
"""

import math
import re
import sys
from pathlib import Path
from typing import NamedTuple

LAYOUT = re.compile(r"^(struct|union) mlx5_ifc_(\w+)_bits \{(.*?)^\};", re.S | re.M)
MEMBER = re.compile(r"(?:u8|(?:struct|union) mlx5_ifc_(\w+)_bits)\s+(\w+)\s*((?:\[\w*\])*);")
INNER = re.compile(r"(struct|union) \{([^{}]*)\}\s*(\w*)")
RECORDED = re.compile(r".*_(in|reg|segment|doorbell)|address_vector|dest_format_struct")
UID = slice(0x10, 0x20)  # Linux names it only in the commands where the kernel itself sets it

Layouts = dict[str, tuple[str, str]]


class Field(NamedTuple):
    name: str  # with those of the members around it, as in ctx.wq.pd
    offset: int
    width: int

    def is_reserved(self) -> bool:
        return self.name.rpartition(".")[2].startswith("reserved")


def number(size: str) -> int:
    """An array's length; one that is open, or named by a macro, counts as empty."""
    return int(size, 16) if size.startswith("0x") else int(size) if size.isdigit() else 0


def size_of(fields: list[Field]) -> int:
    return max((field.offset + field.width for field in fields), default=0)


def fields_of(layouts: Layouts, name: str) -> list[Field]:
    """A union is one field. Those of NAME_devx come last, and overlap reserved ones."""
    keyword, body = layouts[name]
    while nested := INNER.search(body):
        alias = f"{name}_{nested.start()}"
        layouts[alias] = nested[1], nested[2]
        body = body.replace(nested[0], f"struct mlx5_ifc_{alias}_bits {nested[3] or alias}", 1)
    fields: list[Field] = []
    for inner, member, sizes in MEMBER.findall(body):
        count = math.prod(map(number, re.findall(r"\[(\w*)\]", sizes)))
        start = size_of(fields) if keyword == "struct" else 0
        if not inner:
            fields.append(Field(member, start, count))
            continue
        parts = fields_of(layouts, inner)
        fields += [Field(f"{member}.{part.name}".rstrip("."),
                         start + index * size_of(parts) + part.offset, part.width)
                   for index in range(count) for part in parts]
    if keyword == "union":
        return [Field("", 0, size_of(fields))]
    extra = fields_of(layouts, f"{name}_devx") if f"{name}_devx" in layouts else []
    return fields + [field for field in extra if not field.is_reserved()]


def reserved_spans(fields: list[Field]) -> str:
    bits = ["r"] * size_of(fields)
    for field in fields:
        if not field.is_reserved():
            bits[field.offset:field.offset + field.width] = "." * field.width
    bits[UID] = "." * (UID.stop - UID.start)
    return "".join(f"{{{m.start()}, {m.end()}}}, " for m in re.finditer("r+", "".join(bits)))


def main(output: str, *headers: str) -> None:
    text = re.sub(r"/\*.*?\*/", "", "".join(Path(h).read_text() for h in headers), flags=re.S)
    layouts = {name: (keyword, body) for keyword, name, body in LAYOUT.findall(text)}
    lines = []
    for name in list(filter(RECORDED.fullmatch, layouts)):
        fields = fields_of(layouts, name)
        if name.endswith("_in"):
            lines.append(f"#define RESERVED_{name} {{{reserved_spans(fields)}{{0, 0}}}}\n")
            fields = [field for field in fields if not field.is_reserved() and
                      field.offset >= UID.stop]
        table = "".join(f'{{"{f.name}", {f.offset}, {f.width}}}, ' for f in fields if f.width)
        lines.append(f"#define FIELDS_{name} {{{table}{{0}}}}\n")
    Path(output).write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
