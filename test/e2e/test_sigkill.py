"""A process that is killed under load leaves the NIC, and the kernel, as it found them."""

import pytest

from harness import BUILD, Machine, Program, until

OWN = "192.0.2.1"
LONG = pytest.mark.long


def kernel_answers(machine):
    return machine.attempt(f"ip netns exec peer ping -c1 -W2 {OWN}")[0] == 0


def kill_under_load(machine, link):
    """The victim checks that its port works before it puts it under load."""
    with Program(machine, "env", "QPMD_DEVARGS=" + ",claim=all" * (link == "ib"),
                 BUILD / "test/test-ethdev", *machine.eal(None, lcores="0"), "--no-telemetry",
                 "--", "victim_*") as victim:
        victim.says("under load")
        assert victim.kill() == 128 + 9
    if machine.attach == "vm":
        until(lambda: kernel_answers(machine), "the kernel to have its traffic")
    return machine.report()["nics"][0]["objects"]


@pytest.mark.parametrize("attach, link, rounds", [
    ("verbs", "eth", 3),
    ("verbs", "ib", 3),
    pytest.param("verbs", "eth", 100, marks=LONG),
    pytest.param("verbs", "ib", 100, marks=LONG),
    pytest.param("vm", "eth", 100, marks=LONG),
    pytest.param("vm", "ib", 10, marks=LONG),
    pytest.param("vfio", "eth", 10, marks=LONG),
    pytest.param("vfio", "ib", 10, marks=LONG),
])
def test_the_next_open_works_and_nothing_piles_up(tmp_path, attach, link, rounds):
    with Machine(tmp_path, "--loopback", "--link", link, "--ports", 1 + (attach == "vm"),
                 attach=attach, capture=False) as machine:
        if attach == "vm":
            machine.run(f"ip addr add {OWN}/24 dev {link}0 && ip netns add peer && "
                        f"ip link set {link}1 netns peer && ip -n peer link set {link}1 up && "
                        f"ip -n peer addr add 192.0.2.2/24 dev {link}1")
        # The kernel keeps some steering tables, once it has needed them.
        objects = kill_under_load(machine, link)
        for _ in range(rounds - 1):
            assert kill_under_load(machine, link) == objects
        assert attach == "vm" or objects == {}
