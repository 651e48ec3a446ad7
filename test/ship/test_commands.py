"""Every command that the manual shows is run: here, in a guest, or by the test named for it."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest

from harness import BUILD, ENV, PCI, ROOT, Machine, Program, output_of
from manual import PAGES, blocks_in

# test_install.py and test_fresh.py run these, which build, install or test.
ELSEWHERE = re.compile(r"cc |doxygen |meson |ninja |examples/quickstart|scripts/|test/(run|debian)|"
                       r"sudo (apt-get install|meson install|ldconfig)")
MODELLED = re.compile(r"qpmd-sim |build/app/")
SLOW = re.compile(r"--attach v[mf]|qpmd-bench (compare( --all)?$|control$|tune)")

# What the manual's host has and the guest has not, and what would only take time.
STAND_INS = {
    r"^sudo ": "",
    r"0000:03:00\.0": PCI[0],
    r"-l 1-\d+": "-l 0-1",
    r"(qpmd-bench tune)": r"\1 --seconds 0.2 --cores 1 --driver qpmd",
    r"(qpmd-bench \w+)( --device)": r"\1 --seconds 1\2",
    r" --rate 5M": "",
    r"ib0 60$": "ib0 1",
    r"tee report": "tee /tmp/report",
    r"^ip route add 192": "ip -n ethernet route add 192",
    r"^ip route add 198": "ip -n ipoib route add 198",
}
AT_THE_PROMPT = re.search(r"prompt:\n\n```\n(.*?)```", (ROOT / "doc/real-card.md").read_text(),
                          re.S)[1]
PROGRAMS = ":".join(str(folder) for folder in (BUILD / "app").iterdir())


def commands_of(page):
    return [command for block in blocks_in((ROOT / page).read_text()) for command in block
            if not ELSEWHERE.match(command)]


def for_a_card(infiniband):
    pages = ([command for command in commands_of(page) if not MODELLED.match(command)]
             for page in PAGES)
    return [command for commands in pages if ("ib0" in " ".join(commands)) == infiniband
            for command in commands]


def runnable(command):
    command = re.sub(r"(^| )build/", lambda m: f"{m[1]}{shlex.quote(str(BUILD))}/", command)
    return f"printf %s {shlex.quote(AT_THE_PROMPT)} | {command}" if " -i" in command else command


def check(command, output):
    """testpmd succeeds even if it finds no port."""
    if "dpdk-testpmd" in command:
        assert re.search(r"TX-packets: [1-9]" if " -i" in command else "Port 0: ", output), output


@pytest.mark.parametrize("command", [
    pytest.param(command, marks=[pytest.mark.long] * bool(SLOW.search(command)))
    for page in PAGES for command in commands_of(page) if MODELLED.match(command)])
def test_a_command_for_the_model_works(command, tmp_path):
    env = {**ENV, "RUNTIME_DIRECTORY": tmp_path}
    check(command, output_of("bash", "-o", "pipefail", "-c", runnable(command), cwd=tmp_path,
                             env=env, timeout=3600))


@contextlib.contextmanager
def installed(folder, *options, attach):
    """A guest in which EAL finds the driver, and the shell the programs."""
    drivers = next(Path("/usr/lib").glob("*/dpdk/pmds-*"))
    with Machine(folder, "--ports", 2, *options, attach=attach, capture=False) as guest:
        guest.run(f"set -o pipefail; PATH={shlex.quote(PROGRAMS)}:$PATH; mkdir /run/qpmd")
        guest.run(["cp", BUILD / "drivers/net/qpmd/librte_net_qpmd.so", "/run/qpmd"])
        guest.run(f"export LD_LIBRARY_PATH={shlex.quote(str(BUILD))}/lib")
        guest.run(f"mount -t overlay -o lowerdir=/run/qpmd:{drivers} overlay {drivers}")
        yield guest


def in_the_guest(command):
    for pattern, stand_in in STAND_INS.items():
        command = re.sub(pattern, stand_in, command)
    return runnable(command)


@pytest.mark.long
def test_the_commands_for_an_ethernet_card_work(tmp_path):
    with installed(tmp_path, attach="vfio") as guest:
        guest.run(f"echo >/sys/bus/pci/devices/{PCI[0]}/driver_override && "
                  f"dpdk-devbind.py -b mlx5_core {PCI[0]}")
        for command in for_a_card(infiniband=False):
            guest.run("rm -f /dev/hugepages/*")  # pages that a program left cannot be set up anew
            # A function that returns to the kernel gets a new netdev.
            for name, pci in zip(("eth2", "eth3"), PCI):
                guest.run(f"for old in $(ls /sys/bus/pci/devices/{pci}/net 2>/dev/null); do "
                          f"[ $old = {name} ] || {{ ip link set $old down && "
                          f"ip link set $old name {name} up; }}; done")
            check(command, guest.run(in_the_guest(command)))


@pytest.mark.long
def test_the_commands_for_an_infiniband_card_work(tmp_path):
    with installed(tmp_path, "--ports", 3, "--link", "ib,ib,eth", attach="vm") as guest:
        guest.run("modprobe -a tun dummy && ip netns add app && ip addr add 192.0.2.1/24 dev ib0 "
                  "&& ip addr add 192.0.2.7/24 dev ib0")
        for host, address in ("ethernet", "198.51.100.2/24"), ("ipoib", "192.0.2.2/24"):
            guest.run(f"ip netns add {host} && ip -n {host} link add wire up type dummy && "
                      f"ip -n {host} addr add {address} dev wire")
        sidecar = None
        for command in map(in_the_guest, for_a_card(infiniband=True)):
            if command.startswith("qpmd-ipoib run"):
                assert sidecar is None or sidecar.kill("TERM") == 0
                sidecar = Program(guest, *shlex.split(command.removesuffix("&")))
                sidecar.says("ready")
            else:
                check(command, guest.run(command))
        assert sidecar.kill("TERM") == 0
