"""The profile cx4lx against what a real ConnectX-4 Lx answered to the same commands."""

import csv
import fnmatch
import math
import re
import struct
import subprocess
from pathlib import Path

from harness import BUILD, ROOT

# For each command, and for QUERY_HCA_CAP each page, the layout of the answer after its header.
CAPABILITY_LAYOUTS = {0: "cmd_hca_cap", 1: "per_protocol_networking_offload_caps", 3: "atomic_caps",
                      4: "roce_cap", 7: "flow_table_nic_cap"}
HEADER_BYTES = 16
MEMBER = re.compile(r"(?:u8|struct mlx5_ifc_(\w+)_bits)\s+(\w+)((?:\[\w+\])*);")

# Each field that the profile has and the card did not, with the reason in model/profile.c.
ADDED = {
    "log_max_uctx", "umem_uid_0", "umr_modify_entity_size_disabled", "device_frequency_khz",
    "nic_receive.flow_modify_en", "nic_receive.identified_miss_table_mode",
    "nic_receive.flow_table_modify",
}

# Each field that the card had and the profile reports as zero, because the model lacks it.
WITHHELD = {
    "RDMA": "rc uc ud roce atomic apm qkv pkv cd compact_address_vector sctr_data_cqe"
            " cc_query_allowed cc_modify_allowed atomic_caps.* roce_cap.*",
    "other functions": "vhca_group_manager nic_vport_change_event",
    "queue features": "ets wq_signature cq_resize cq_eq_remap scqe_break_moderation"
                      " cmdif_checksum pad_tx_eth_packet",
    "the E-switch": "nic_receive.*.source_eswitch_port",
    "other tables": "nic_receive_sniffer.* nic_transmit.* nic_transmit_sniffer.*",
    "bits that Linux does not name": "*reserved_at_*",
}


def fields(header, layout):
    """The name and width of each field of a layout of mlx5_ifc.h, in order."""
    body = re.search(rf"struct mlx5_ifc_{layout}_bits {{(.*?)}};", header, re.S)[1]
    for inner, name, sizes in MEMBER.findall(body):
        if inner:
            prefix = name.removeprefix("flow_table_properties_")
            yield from ((f"{prefix}.{field}", width) for field, width in fields(header, inner))
        else:
            yield name, math.prod(int(size, 0) for size in re.findall(r"\w+", sizes))


def differences(header, page, real, modelled):
    """The fields of a capability page that differ, each with its modelled value."""
    layout = CAPABILITY_LAYOUTS[page]
    prefix = f"{layout}." if page in (3, 4) else ""
    real, modelled = ("".join(f"{byte:08b}" for byte in answer[HEADER_BYTES:])
                      for answer in (real, modelled))
    at = 0
    for name, width in fields(header, layout):
        if real[at:at + width] != modelled[at:at + width]:
            yield prefix + name, int(modelled[at:at + width], 2)
        at += width


def whole(row, side):
    return bytes.fromhex(row[f"{side}_hex"]).ljust(int(row[f"{side}_bytes"]), b"\0")


def replay(rows):
    """The model's answers. The trace lacks MANAGE_PAGES, so each request for pages is granted."""
    lines, wanted = [], []
    for row in rows:
        wanted.append(len(lines))
        lines.append(f"{row['out_bytes']} {whole(row, 'in').hex()}")
        if row["command"] == "QUERY_PAGES":
            count = int.from_bytes(whole(row, "out")[12:], "big")
            lines.append(f"16 {struct.pack('>H4xH4xI', 0x108, 1, count).hex()}{'00' * 8 * count}")
    answers = subprocess.run(BUILD / "test/sim/run_commands", input="\n".join(lines), text=True,
                             stdout=subprocess.PIPE, check=True).stdout.split()
    return [bytes.fromhex(answers[line]) for line in wanted]


def test_cx4lx_answers_as_the_real_card_did_but_for_the_listed_departures(shared):
    with open(shared / "silicon/cx4lx-commands.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    folder = subprocess.check_output(ROOT / "app/sim/find-ifc.sh", text=True).strip()
    header = Path(folder, "mlx5_ifc.h").read_text()
    departures = {}
    for row, answer in zip(rows, replay(rows)):
        real = whole(row, "out")
        if row["command"] == "QUERY_HCA_CAP":
            assert answer[:HEADER_BYTES] == real[:HEADER_BYTES]
            departures.update(differences(header, whole(row, "in")[7] >> 1, real, answer))
        elif row["command"] == "QUERY_ADAPTER":  # the board's name says that it is a model
            assert answer[:-16] == real[:-16] and answer[-16:].startswith(b"QPMD_SIM")
        else:
            assert answer == real, row["command"]
    assert len(rows) == 39
    assert {name for name, value in departures.items() if value} == ADDED
    withheld = departures.keys() - ADDED
    matches = {pattern: fnmatch.filter(withheld, pattern)
               for patterns in WITHHELD.values() for pattern in patterns.split()}
    assert withheld == set().union(*matches.values())
    assert [pattern for pattern, names in matches.items() if not names] == []
