"""qpmd-info --selftest: it passes on the model, fails where that is bent, and disturbs nothing."""

import re
from collections import Counter

import pytest

import frames
from harness import BUILD, PCI, ROOT, SIM, Machine, Program, run, until

SELFTEST = BUILD / "app/info/qpmd-info", "--selftest"
IB = "--link", "ib"
# Whatever looks like a MAC, PCI or IP address, a GID or a GUID; and the names of the model's NIC.
ADDRESS = r"[\da-f]*:[\da-f]*:[\da-f]|\d+\.\d+\.\d+\.\d+|[\da-f]{12}|\b(eth0|ib0|mlx5_0|LID)\b"


class Report:
    def __init__(self, status, text):
        self.text = text
        self.verdicts = {name: verdict for verdict, name
                         in re.findall(r"^  (pass|FAIL|n/a|open|skip)  +(\S+)", text, re.M)}
        assert self.verdicts and status == bool(self.having("FAIL")), text
        assert not re.search(ADDRESS, re.sub(r"  kernel  .*", "", text), re.I), text
        assert "software model, not a card" in text

    def having(self, *verdicts):
        return {name for name, verdict in self.verdicts.items() if verdict in verdicts}

    def assert_fails_only(self, names=""):
        assert self.having("FAIL") == set(names.split()), self.text


def on_shim(*options):
    result = run(SIM, *options, "--", *SELFTEST, PCI[0])
    return Report(result.returncode, result.stdout)


def on(machine, quirk=None):
    if quirk:
        machine.ctl("fault", f"quirk={quirk}")
    try:
        return Report(*machine.attempt([*SELFTEST, PCI[0]]))
    finally:
        machine.ctl("fault", "none")


ETHERNET = set("open loopback bursts chains restart own-memory missed interrupts timestamps clock "
               "packet-types send-checksums tso vlan-insert vlan-strip rss rules drop marks "
               "flow-counters rca loopback-blocking outer-headers checksum-bits table-levels "
               "new-key".split())
INFINIBAND = ETHERNET - {"vlan-insert", "vlan-strip", "marks"} | {"subnet", "first-error"}
VFIO = {"bar-layout", "command-time", "umem-key"}
BESIDE_KERNEL = {"without-devx", "shared-group"}


@pytest.mark.parametrize("options, passes", [
    ((), ETHERNET | BESIDE_KERNEL),
    (("--profile", "cx6dx", "--unkind", 1), ETHERNET | BESIDE_KERNEL),
    (("--profile", "cx4lx"), ETHERNET - {"flow-counters"} | BESIDE_KERNEL),
    (("--fault", "no-devx"), {"bursts", "tso", "rss", "rca", "checksum-bits"}),
    (IB, {"bursts", "tso", "rss", "rca", "without-devx", "ipoib-modes"}),
    ((*IB, "--fault", "refuse-overlay"), {"bursts", "send-checksums", "ipoib-modes"}),
])
def test_every_modelled_card_passes(options, passes):
    report = on_shim(*options)
    assert report.having("pass") >= passes and not report.having("FAIL", "skip"), report.text


def test_what_a_lone_card_cannot_settle_comes_with_the_way_to_settle_it():
    report = on_shim(*IB)
    assert {"subnet", "every-partition"} <= report.having("open")
    assert re.search(r"open  subnet .*\n +cannot open .* <hidden>: run `modprobe", report.text)


def test_each_assumption_has_a_check_and_a_row_in_the_manual():
    tags = Counter(str(path.relative_to(ROOT))
                   for folder in ("lib", "drivers", "include", "app/ipoib")
                   for path in (ROOT / folder).rglob("*.[ch]")
                   for _ in re.findall("ASSUMED", path.read_text()))
    checks = re.findall(r"^  \S+ +(\S+) .* \((\S+)\)$",
                        on_shim().text.partition("\nAssumptions\n")[2], re.M)
    rows = re.findall(r"^\| `(\S+\.[ch])` \|.*\| `([\w-]+)`[^|]*\|$",
                      (ROOT / "doc/hardware.md").read_text(), re.M)
    assert tags and tags == Counter(path for _, path in checks), \
        "give each ASSUMED: line an entry in app/info/selftest/assumptions.c"
    assert sorted(checks) == sorted((name, path) for path, name in rows)


@pytest.mark.parametrize("options, quirk, failures", [
    ((), "inner-headers", "outer-headers"),
    ((), "blind-checksums", "checksum-bits"),
    (IB, "blind-checksums", "checksum-bits"),
    ((), "low-tables", "rss rca table-levels new-key"),
    ((), "fixed-hash", "rss new-key"),
    ((), "one-table", "shared-group"),
    (IB, "mute-overlay", "loopback ipoib-modes"),
    pytest.param(IB, "verbs-only", "devx-steering", marks=pytest.mark.long),
    ((), "no-checksums", "send-checksums tso"),
    ((), "no-blocking", "loopback-blocking"),
    ((), "wrong-findings", "packet-types vlan-strip rss marks rca"),
])
def test_a_card_that_differs_fails_the_right_checks(options, quirk, failures):
    on_shim(*options, "--fault", f"quirk={quirk}").assert_fails_only(failures)


def test_without_loopback_the_rest_is_skipped_and_not_passed():
    report = on_shim("--fault", "quirk=no-loopback")
    assert report.having("FAIL") == {"loopback"} and report.having("pass") == {"open", "clock"}


def test_a_device_that_does_not_open_gets_a_report_too():
    report = on_shim("--fault", "no-net-raw")
    assert report.having("FAIL", "pass") == {"open"} and "CAP_NET_RAW" in report.text


@pytest.mark.parametrize("names", [(), ("mlx5_0", "mlx5_1")])
def test_it_takes_exactly_one_device(names):
    result = run(*SELFTEST, *names)
    assert result.returncode != 0 and "takes one device" in result.stdout


def test_a_link_that_is_down_is_named_as_the_cause(tmp_path):
    with Machine(tmp_path) as machine:
        machine.ctl("link", "down")
        assert "The link is down" in on(machine).text


def test_it_sends_only_to_the_port_itself_and_to_its_own_group(tmp_path):
    with Machine(tmp_path) as machine:
        on(machine).assert_fails_only()
        assert {frame[:4].hex(":") for frame in machine.sent(1)} == {
            frames.NIC_MAC[:11], "03:71:70:6d"}


def settings(machine, netdev):
    """All that the kernel and the NIC hold for the port."""
    return (machine.run(f"ip -d link show {netdev}; ip maddr show {netdev}"),
            machine.report()["nics"][0]["objects"])


def refused_datagrams(machine):
    return int(re.search(r"^Udp: \d+ (\d+)", machine.run("cat /proc/net/snmp"), re.M)[1])


# To the port that the self-test's own frames go to, until a line is typed.
STREAM = ("echo started; while echo >/dev/udp/192.0.2.1/9; n=$((n + 1)); ! read -t 0.01; do :; "
          "done; echo sent $n")


def assert_undisturbed(machine, netdev, peer):
    """The report of a self-test during which a second NIC sends to the kernel."""
    machine.run(f"ip netns add peer && ip link set {peer} netns peer && "
                f"ip -n peer addr add 192.0.2.2/24 dev {peer} && ip -n peer link set {peer} up && "
                f"ip addr add 192.0.2.1/24 dev {netdev}")
    until(lambda: machine.attempt("ip netns exec peer ping -c1 -W2 192.0.2.1")[0] == 0, "a reply")
    before = settings(machine, netdev)
    refused = refused_datagrams(machine)
    with Program(machine, "ip", "netns", "exec", "peer", "bash", "-c", STREAM) as stream:
        stream.says("started")
        report = on(machine)
        stream.type("stop")
        sent = int(stream.says(r"sent (\d+)\n")[1])
        assert stream.ended() == 0
    until(lambda: refused_datagrams(machine) == refused + sent, f"the kernel to get all {sent}")
    until(lambda: settings(machine, netdev) == before, f"the port to be as it was: {before}")
    return report


def test_beside_the_kernel_on_ethernet(tmp_path):
    with Machine(tmp_path, "--ports", 2, attach="vm", capture=False) as machine:
        machine.run("ip link set eth0 mtu 9000")
        report = assert_undisturbed(machine, "eth0", "eth1")
        assert report.having("pass") == ETHERNET | BESIDE_KERNEL | {"max-mtu"}, report.text


def test_beside_the_kernel_on_infiniband(tmp_path):
    with Machine(tmp_path, *IB, "--ports", 2, attach="vm", capture=False) as machine:
        machine.run("ip link add link ib0 name ib0.8001 up type ipoib pkey 0x8001")
        until(lambda: "LOWER_UP" in machine.run("ip link show ib0.8001"), "the child")
        listing = machine.run([SELFTEST[0], "ib0.8001"])
        assert "P_Key 0x8001" in listing and "dev=ib0.8001" in listing
        report = assert_undisturbed(machine, "ib0", "ib1")
        assert report.having("pass") == INFINIBAND | BESIDE_KERNEL | {
            "every-partition", "ipoib-modes", "devx-steering"}, report.text
        assert report.text.count(" works\n") == 4
        on(machine, "one-partition").assert_fails_only("every-partition")


def test_under_vfio_on_ethernet(tmp_path):
    with Machine(tmp_path, attach="vfio", capture=False) as machine:
        report = on(machine)
        assert report.having("pass") == ETHERNET | VFIO | {"largest-mtu", "filter"}, report.text
        assert not any(machine.report()["nics"][0]["objects"].values())
        on(machine, "blank-segment").assert_fails_only("bar-layout timestamps clock")


@pytest.mark.long
def test_under_vfio_on_infiniband(tmp_path):
    with Machine(tmp_path, *IB, attach="vfio", capture=False) as machine:
        report = on(machine)
        assert report.having("pass") == INFINIBAND | VFIO | {"no-qp0", "gsi-qps"}, report.text


@pytest.mark.long
@pytest.mark.parametrize("attach, options, failures", [
    ("vm", ("--fault", "quirk=small-mtu"), "max-mtu"),
    ("vfio", ("--fault", "quirk=tires"), "command-time"),
    ("vfio", (*IB, "--fault", "quirk=needs-qp0"), "open no-qp0"),
])
def test_a_card_that_starts_differently_fails_the_right_checks(tmp_path, attach, options, failures):
    with Machine(tmp_path, *options, attach=attach, capture=False) as machine:
        on(machine).assert_fails_only(failures)


@pytest.mark.long
def test_under_vfio_a_missing_cable_is_named_as_the_cause(tmp_path):
    with Machine(tmp_path, attach="vfio", capture=False) as machine:
        machine.ctl("link", "down")
        report = on(machine)
        assert report.having("FAIL") == {"loopback"} and "The link is down" in report.text
