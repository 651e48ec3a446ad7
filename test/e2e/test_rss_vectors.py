"""Hashes and queues, against published and independently computed Toeplitz vectors."""

import csv
import itertools

import pytest
from scapy.layers.inet import ICMP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest

import frames
from harness import Machine, Testpmd

TABLE_SIZE = 512


def cases(row):
    """Frames with the row's addresses, each with the hash that it must get."""
    head = frames.ether() / frames.ip(row["src_ip"], row["dst_ip"])
    ports = {"sport": int(row["src_port"]), "dport": int(row["dst_port"])}
    echo = ICMP() if row["family"] == "4" else ICMPv6EchoRequest()
    return [(head / TCP(**ports), int(row["hash_ip_ports"], 16)),
            (head / UDP(**ports), int(row["hash_ip_ports"], 16)),
            (head / echo, int(row["hash_ip"], 16))]


@pytest.mark.parametrize("queues", [1, 3, 4, 6])
def test_every_vector_holds(tmp_path, shared, queues):
    with open(shared / "users/rss-vectors.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 24
    options = f"--rxq={queues}", f"--txq={queues}"
    with Machine(tmp_path) as machine, Testpmd(machine, *options) as pmd:
        for key, group in itertools.groupby(rows, lambda row: row["key"]):
            packets, hashes = zip(*(case for row in group for case in cases(row)))
            if queues > 1:
                pmd(f"port config 0 rss-hash-key ipv4 {key}", "port config all rss all")
            else:  # testpmd does not configure RSS for one queue
                pmd("flow flush 0", "flow create 0 ingress pattern eth / end actions rss "
                    f"types ip tcp udp end key {key} key_len 40 queues 0 end / end")
            mbufs = sorted(pmd.receive(frames.numbered(packets)), key=frames.number)
            assert [(mbuf.hash, mbuf.queue) for mbuf in mbufs] == [
                (value, value % TABLE_SIZE % queues) for value in hashes]
