"""Each firmware field in lib/prm has the name, the offset and the width that Linux gives it."""

import functools
import math
import re
from pathlib import Path

import pytest

from harness import ROOT, output_of

# The structure in mlx5_ifc.h for each prefix that is not simply that structure's name.
STRUCTURES = {
    "mbox_in": "nop_in", "mbox_out": "nop_out",
    "hca_cap": "cmd_hca_cap", "eth_cap": "per_protocol_networking_offload_caps",
    "nic_ft_cap": "flow_table_nic_cap", "ft_cap": "flow_table_prop_layout",
    "query_vport_out": "query_nic_vport_context_out", "vport": "nic_vport_context",
    "modify_vport_in": "modify_nic_vport_context_in", "l2_table_in": "set_l2_table_entry_in",
    "pmtu": "pmtu_reg", "ptys": "ptys_reg", "paos": "paos_reg", "ppcnt": "ppcnt_reg",
    "pfcc": "pfcc_reg", "mcia": "mcia_reg", "mpcnt": "mpcnt_reg",
    "mcam": "mcam_enhanced_features",
    "query_pkey_in": "query_hca_vport_pkey_in", "query_pkey_out": "query_hca_vport_pkey_out",
    "hca_vport": "hca_vport_context", "match": "fte_match_param", "fte_in": "set_fte_in",
    "set_root_in": "set_flow_table_root_in", "create_ft_in": "create_flow_table_in",
    "group_in": "create_flow_group_in", "dest": "dest_format_struct",
    "counter_list": "flow_counter_list", "query_counter_in": "query_flow_counter_in",
    "query_counter_out": "query_flow_counter_out",
}

# Linux leaves these reserved. Their names are from rdma-core's copy of the file, or DPDK's.
ONLY_FOR_DEVX = {"create_qp_in_wq_umem_id", "qpc_dbr_umem_id", "create_cq_in_cq_umem_id",
                 "cqc_dbr_umem_id", "wq_dbr_umem_id", "wq_wq_umem_id",
                 "create_mkey_in_mkey_umem_id", "eth_cap_tunnel_stateless_gtp"}

# Later kernels extend these into the reserved bits before them, which keeps smaller values valid.
WIDENED = {"vport_allowed_list_size": (0x790, 16), "ppcnt_prio_tc": (0x3b, 5),
           "mkc_log_page_size": (0x1da, 6)}

# Later kernels give these another name.
RENAMED = {"hca_cap_relaxed_ordering_read": "hca_cap_relaxed_ordering_read_pci_enabled"}


@functools.cache
def layouts():
    folder = Path(output_of(ROOT / "app/sim/find-ifc.sh").strip())
    text = re.sub(r"/\*.*?\*/", "", (folder / "mlx5_ifc.h").read_text(), flags=re.S)
    text = re.sub(r"(mlx5_ifc_exe_aso_ctrl)\b", r"\1_bits", text)  # the one name without it
    text = re.sub(r"DECLARE_FLEX_ARRAY\((.*), (\w+)\)", r"\1 \2[]", text)
    return {name: (kind, body) for kind, name, body
            in re.findall(r"(struct|union) mlx5_ifc_(\w+)_bits \{(.*?)\n\};", text, re.S)}


@functools.cache
def members(structure):
    """The (name, offset, width) of every member at any depth, and the size; all in bits."""
    kind, body = layouts().get(structure, ("struct", ""))
    found, size = [], 0
    for inner, name, bounds in re.findall(r"(?:u8|mlx5_ifc_(\w+)_bits)\s+(\w+)([]\[\w]*);", body):
        nested, unit = members(inner) if inner else ([], 1)
        offset = size if kind == "struct" else 0
        width = unit * math.prod(int(n or "0", 0) for n in re.findall(r"\[(\w*)\]", bounds))
        found += [(name, offset, width), *((n, offset + at, bits) for n, at, bits in nested)]
        size = max(size, offset + width)
    return found, size


def whole(name, offset, width):
    """Linux splits counters and MAC addresses in two, and pads some MAC addresses to 64 bits."""
    if name.endswith("_address") and width == 64:
        return name, offset + 16, 48
    stem = re.sub("_(high|47_16)$", "", name)
    return stem, offset, width if stem == name else 64


def in_linux(name, offset, width):
    return any(f"{prefix}_{member}" in (name, RENAMED.get(name)) and
               (at == offset and width in (None, bits) or (at, bits) == WIDENED.get(name))
               for prefix in (*STRUCTURES, *layouts()) if name.startswith(f"{prefix}_")
               for part in members(STRUCTURES.get(prefix, prefix))[0]
               for member, at, bits in (part, whole(*part)))


def test_every_field_is_where_linux_has_it():
    text = "".join(path.read_text() for path in sorted((ROOT / "lib/prm").glob("*.h")))
    fields = re.findall(r"^\t([a-z]\w+) =\s+PRM_\w+\((\w+)(?:, (\d+))?\)", text, re.M)
    assert len(fields) == len(re.findall(r"^\t[a-z]\w+ =", text, re.M))
    assert {name for name, offset, width in fields
            if not in_linux(name, int(offset, 0), int(width) if width else None)
            } - ONLY_FOR_DEVX == set()


@pytest.mark.parametrize("name, offset, width, right", [
    ("tirc_self_lb_block", 0x126, 2, True), ("tirc_self_lb_block", 0x127, 2, False),
    ("tirc_self_lb_block", 0x126, 1, False), ("rqc_self_lb_block", 0x126, 2, False)])
def test_a_wrong_field_is_noticed(name, offset, width, right):
    assert in_linux(name, offset, width) == right
