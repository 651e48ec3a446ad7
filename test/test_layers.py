"""The rules about who may include and call whom."""

import graphlib
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, output_of, sources

# What core may see of the backend. The structures behind these headers are the backend's own.
BACKEND_INTERFACE = [f"backend/{name}.h" for name in ("mr", "nic", "queue", "rss", "rule")]


def test_one_header_knows_the_versions_of_dpdk():
    marks = re.compile("RTE_VER_|RTE_VERSION|DPDK_SINCE")
    assert [path.name for path in sources("*.c", "*.h")
            if marks.search(path.read_text())] == ["dpdk_compat.h"]


def headers_read_by(folder, sources_in=""):
    """Every file of the checkout that the compiler read for the objects of one folder."""
    listing = output_of("ninja", "-C", BUILD, "-t", "deps")
    blocks = re.findall(rf"^{folder}/\S+: #deps.*\n( +\S*{sources_in}.*\n(?: +.*\n)*)", listing,
                        re.M)
    assert blocks
    paths = {Path(os.path.normpath(BUILD / line.strip()))
             for block in blocks for line in block.splitlines()}
    return {str(path.relative_to(ROOT)) for path in paths
            if ROOT in path.parents and BUILD not in path.parents}


@pytest.mark.parametrize("folder, allowed", [
    ("app/sim", ()),
    ("lib", ("include", "common", "compat")),
    ("drivers", ("include", "common", "compat")),
    ("app/common", ("common",)),
    ("app/info", ("include", "common", "app/common")),
    ("app/ipoib", ("include", "common", "compat")),
    ("app/bench", ("include", "common", "compat", "app/common", "app/ipoib")),
    ("examples", ("include",)),
])
def test_a_part_includes_only_itself_and_the_public_headers(folder, allowed):
    """So the model shares no line with the driver that it judges."""
    prefixes = tuple(f"{name}/" for name in (folder, *allowed))
    assert {path for path in headers_read_by(folder) if not path.startswith(prefixes)} == set()


@pytest.mark.parametrize("layer, allowed", [
    ("base", []),
    ("datapath", ["prm/"]),
    ("backend", ["prm/"]),
    ("core", ["prm/", "datapath/", *BACKEND_INTERFACE]),
    ("ipoib/datapath", ["prm/", "datapath/", "backend/mr.h", "backend/nic.h"]),
    ("ipoib/backend", ["prm/", "backend/", "datapath/ring.h", "datapath/mr_table.h"]),
])
def test_a_layer_of_the_library_includes_only_those_below_it(layer, allowed):
    """So nothing outside lib/ipoib knows IPoIB's structures."""
    prefixes = tuple(f"lib/{name}" for name in (f"{layer}/", "base/", *allowed))
    assert {path for path in headers_read_by("lib", f"/lib/{layer}/")
            if path.startswith("lib/") and not path.startswith(prefixes)} == set()


def test_only_the_choice_of_link_operations_asks_for_the_link_type():
    assert [path.name for layer in ("core", "datapath") for path in sources("*.c", "*.h")
            if ROOT / "lib" / layer in path.parents
            and re.search("QPMD_CAP_INFINIBAND|ipoib_link_ops", path.read_text())
            ] == ["link.c", "link.h"]


def test_the_drivers_files_do_not_call_each_other_in_a_circle():
    def symbols(path, which):
        return set(output_of("nm", "--extern-only", "--format=just-symbols", which, path).split())

    objects = list((BUILD / "drivers/net/qpmd").glob("librte_net_qpmd.so.*p/*.c.o"))
    owners = {name: path.name for path in objects for name in symbols(path, "--defined-only")}
    calls = {path.name: {owners[name] for name in symbols(path, "--undefined-only") & set(owners)}
             for path in objects}
    assert any(calls.values())
    graphlib.TopologicalSorter(calls).prepare()  # raises an error that shows any circle
