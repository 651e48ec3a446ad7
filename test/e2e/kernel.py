"""The guest kernel's side of a port that it shares with qpmd."""

from scapy.layers.inet import ICMP, IP
from scapy.layers.l2 import Ether

import frames

OWN, PEER = "192.0.2.1", "192.0.2.99"
PING = frames.ether() / IP(src=PEER, dst=OWN) / ICMP(id=7) / bytes(range(32))


def give_address(machine):
    machine.run(f"ip addr add {OWN}/24 dev eth0 && "
                f"ip neigh add {PEER} lladdr {frames.PEER_MAC} dev eth0")


def received(machine):
    return int(machine.run("echo eth0=$(</sys/class/net/eth0/statistics/rx_packets)")
               .rpartition("eth0=")[2].split()[0])


def takes(machine, frame):
    before = received(machine)
    machine.replay([frame])
    return received(machine) > before


def answers_ping(machine):
    """Sends one ping, and sees whose it was: the kernel answers it, and testpmd sends it back."""
    machine.sent(0)
    machine.replay([PING])
    (frame,) = machine.sent(1)
    assert Ether(frame).load == PING.load
    return Ether(frame)[IP].src == OWN
