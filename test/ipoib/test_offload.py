"""Guest instructions per packet, for the sidecar and for the kernel at the same job.

With pytest's -s, this prints the figures of doc/sidecar.md, which also explains the method.
"""

import os
import re
from pathlib import Path

import pytest

from fabric import OWN, POD, VIRTIO, Gateway, Sidecar, claims, inside
from harness import BUILD, ENV

BACKLOG = BUILD / "test/backlog"
SMALL, LARGE, ROUNDS = 64, 448, 12  # the kernel's IPoIB ring holds 512 packets
WARM_UP = 3  # enough to touch every buffer of each ring
ON_CPU_1 = "--", "-l", "0,1"
MEMIF = "net_memif0,socket=/run/offload.sock"
COUNTED_THREADS = "napi/(ib0|eth2)-.*|ksoftirqd/1|qpmd-queue0|vhost-.*"


class CountedGuest(Gateway):
    """CPU 1 does the job, and CPU 0 the work of the other hosts."""

    def __init__(self, folder):
        self.counts = folder / "counts"
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(ENV, "QPMD_PLAIN_QEMU", os.environ.get("QPMD_QEMU", "qemu-system-x86_64"))
            patch.setitem(ENV, "QPMD_QEMU", str(Path(__file__).parent / "offload/qemu.sh"))
            patch.setitem(ENV, "QPMD_COUNTER", str(BUILD / "test/libinstruction-counter.so"))
            patch.setitem(ENV, "QPMD_COUNTS", str(self.counts))
            super().__init__(folder)
        self.run("sysctl -qw kernel.sched_rt_runtime_us=-1 && taskset -pc 0 $$ && "
                 "echo 1 | tee /sys/class/net/{ib0,eth2}/threaded")
        # Byte queue limits would make the kernel wait for the model in the middle of a backlog.
        self.run("echo 1000000 | tee /sys/class/net/eth2/queues/tx-*/byte_queue_limits/limit_min")
        for nic, cpu in enumerate([1, 0, 1, 0]):
            self.run(f"for irq in $(grep 'mlx5_comp.*0000:00:1{nic}.0' /proc/interrupts | "
                     f"cut -d: -f1); do echo {cpu} >/proc/irq/$irq/smp_affinity_list; done")

    def between_markers(self, command):
        """The command's output, and each pair of markers' user and kernel instructions."""
        self.counts.write_text("")
        output = self.run(command)
        marks = [tuple(map(int, line.split())) for line in self.counts.read_text().splitlines()]
        return output, [(end[0] - start[0], end[1] - start[1])
                        for start, end in zip(marks[::2], marks[1::2], strict=True)]

    def per_packet(self, namespace, mode, address, *eal):
        """What waking and going to sleep cost is the same for both sizes, and so cancels out."""
        self.await_ping("remote", OWN[0])
        self.run(f"for id in $(pgrep -wx '{COUNTED_THREADS}'); do "
                 "taskset -pc 1 $id; chrt -fp 50 $id; done")
        sizes = ",".join(map(str, [LARGE] * (WARM_UP + ROUNDS) + [SMALL] * (1 + ROUNDS)))
        output, counts = self.between_markers(
            inside(namespace, "taskset", "-c", "0,1", BACKLOG, mode, address, sizes, *eal))
        rounds = list(zip(re.findall(r"backlog (\d+) (\w+)", output), counts, strict=True))

        def least(part):
            """Timer interrupts only ever add."""
            valid = [count for (_, verdict), count in part if verdict == "valid"]
            assert len(valid) > ROUNDS // 2, rounds
            return min(valid, key=sum)

        # A round may finish the Tx completions of the one before, so that must have its size.
        large, small = least(rounds[WARM_UP:WARM_UP + ROUNDS]), least(rounds[-ROUNDS:])
        return [(more - less) / (LARGE - SMALL) for more, less in zip(large, small)]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with CountedGuest(tmp_path_factory.mktemp("offload")) as machine:
        machine.follow_advice("ib0", *claims(POD[0]))
        yield machine


def gain(job, kernel, sidecar):
    print(f"\n{job}: kernel {sum(kernel):.0f}, sidecar {sum(sidecar):.0f} "
          f"({sidecar[0]:.0f} in user mode), ratio {sum(kernel) / sum(sidecar):.2f}")
    return sum(kernel) / sum(sidecar)


def test_the_count_of_a_known_loop_is_exact(guest):
    (short,), (long,) = (guest.between_markers([BACKLOG, "loop", turns])[1]
                         for turns in (1000, 101000))
    assert long[0] - short[0] == 2 * 100000


def test_the_gateway_needs_a_fifth_of_the_instructions_of_ip_forwarding(guest):
    guest.run(f"ip addr add {guest.NEXT_HOPS[0]}/24 dev eth2 && "
              "sysctl -qw net.ipv4.conf.eth2.forwarding=1")
    guest.await_ping("remote", guest.LAN[0])
    kernel = guest.per_packet("lan", "sink", guest.LAN[0])
    guest.run("ip addr flush dev eth2 && ip -n lan neigh flush all")
    with guest.gateway(*ON_CPU_1):
        guest.await_ping("remote", guest.LAN[0])
        assert gain("gateway", kernel, guest.per_packet("lan", "sink", guest.LAN[0])) >= 5


def test_a_memif_application_needs_a_fifth_of_the_instructions_of_recvmmsg(guest):
    kernel = guest.per_packet(None, "socket", OWN[0])
    with Sidecar(guest, "ib0", *claims(POD[0]), "--peer", f"{MEMIF},role=server", *ON_CPU_1):
        sidecar = guest.per_packet(None, "memif", POD[0], "--lcores=0@1", "--no-pci", "--in-memory",
                                   "--no-telemetry", "--vdev", MEMIF)
    assert gain("memif", kernel, sidecar) >= 5


def test_a_container_needs_less_than_twice_the_instructions_of_a_child_interface(guest):
    child = "192.0.2.3", "2001:db8::3"
    guest.run("ip link add link ib0 name child type ipoib")
    with guest.pod(child, "child"):
        guest.await_ping("remote", child[0])
        kernel = guest.per_packet("pod", "socket", child[0])
        guest.run("ip -n pod link del child")
        with Sidecar(guest, "ib0", *claims(POD[0]), "--peer", VIRTIO, "--netns=pod",
                     f"--address={POD[0]}/24", *ON_CPU_1):
            guest.await_ping("remote", POD[0])
            assert gain("container", kernel, guest.per_packet("pod", "socket", POD[0])) > 0.5
