"""The ABI is the one that this soname was released with, apart from additions.

abidiff reads a small library that has one variable for each function and enum of the public
headers. Unlike libqpmd itself, that shows the enums that are passed as integers, and no private
type. test_install.py checks that libqpmd exports exactly those functions.

Run this file as a program to store the ABI of a release.
"""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, output_of, run

STORED = ROOT / "lib/libqpmd.abi"

# What the headers take from DPDK. Its own structures differ by release, and are its own ABI.
DPDK = {"rte_mbuf.h": "struct rte_mbuf; struct rte_mempool;",
        "rte_ether.h": "typedef uint32_t rte_be32_t;"
                       "struct rte_ether_addr { _Alignas(2) uint8_t addr_bytes[6]; };"}


def library_for(include, folder):
    text = "".join(path.read_text() for path in sorted(include.rglob("*.h")))
    functions = re.findall(r"^(?!typedef)\w[^(\n]*\b(\w*qpmd_\w+)\(", text, re.M)
    enums = re.findall(r"^enum (\w+) \{", text, re.M)
    (folder / "abi.c").write_text("\n".join([
        "#include <rte_pmd_qpmd.h>",
        *(f"__typeof__({name}) *function_{name};" for name in functions),
        *(f"enum {name} enum_{name};" for name in enums)]))
    for name, declarations in DPDK.items():
        (folder / name).write_text(f"#pragma once\n{declarations}")
    output_of("gcc", "-g", "-shared", "-fPIC", f"-I{include}", "-I.", "abi.c", "-o", "abi.so",
              cwd=folder)
    return folder / "abi.so"


def compare(include, folder):
    return run("abidiff", "--no-added-syms", "--no-architecture", STORED,
               library_for(include, folder))


def compare_changed(folder, header, old, new):
    include = Path(shutil.copytree(ROOT / "include", folder / "include"))
    text = (include / header).read_text()
    assert old in text
    (include / header).write_text(text.replace(old, new))
    return compare(include, folder)


def test_the_abi_is_the_released_one(tmp_path):
    result = compare(ROOT / "include", tmp_path)
    assert result.returncode == 0, result.stdout


def test_every_public_structure_has_room_to_grow():
    text = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    structures = dict(re.findall(r"^struct (\w+) \{(.*?)^\};", text, re.M | re.S))
    assert [name for name, body in structures.items()
            if not re.search(r" reserved\d*\[", body)] == ["qpmd_gid"]  # 16 bytes by definition


@pytest.mark.parametrize("header, old, new", [
    ("qpmd/gsi.h", "uint64_t reserved[4];", "union { uint64_t reserved[4]; uint32_t level; };"),
    ("qpmd/rss.h", "reserved[8];", "reserved[8]; struct { uint32_t reserved1, level; };"),
    ("qpmd/rss.h", "QPMD_RSS_DST_PORT = 1 << 3,", "QPMD_RSS_DST_PORT = 1 << 3, QPMD_NEW = 1 << 4"),
    ("qpmd/rss.h", "int qpmd_destroy_rss(", "int qpmd_new(void);\nint qpmd_destroy_rss("),
])
def test_an_addition_keeps_the_abi(tmp_path, header, old, new):
    result = compare_changed(tmp_path, header, old, new)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("header, old, new, named", [
    ("qpmd/rss.h", "uint64_t reserved[8];", "union { uint64_t reserved[8], big[9]; };", "rss_attr"),
    ("qpmd/rss.h", "QPMD_RSS_KEY_SIZE  40", "QPMD_RSS_KEY_SIZE 52", "rss_attr"),
    ("qpmd/rss.h", "QPMD_RSS_DST_PORT = 1 << 3", "QPMD_RSS_DST_PORT = 1 << 4", "QPMD_RSS_DST_PORT"),
    ("qpmd/rss.h", "int qpmd_destroy_rss(", "int qpmd_free_rss(", "qpmd_destroy_rss"),
    ("qpmd/queue.h", "uint16_t port_id;", "uint32_t port_id;", "rxq_attr"),
])
def test_a_break_is_found(tmp_path, header, old, new, named):
    result = compare_changed(tmp_path, header, old, new)
    assert result.returncode != 0 and named in result.stdout, result.stdout


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        output_of("abidw", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
                  "--no-elf-needed", "--out-file", STORED,
                  library_for(ROOT / "include", Path(scratch)))
