"""Command lines and files, good and bad. None of this needs a guest."""

import json
import re

import pytest

from fabric import IPOIB
from harness import BUILD, ROOT, SIM, output_of, run

SAMPLE = (ROOT / "app/ipoib/ipoib.conf").read_text()
RUN_ON_SHIM = SIM, "--link", "ib", "--", IPOIB, "run", "ib0", "--peer", "net_null0"


def refusal(*words):
    result = run(*words)
    assert result.returncode == 1 and re.fullmatch(r"qpmd-ipoib: .*\n", result.stdout), result
    return result.stdout


@pytest.mark.parametrize("line, complaint", [
    ("run ib0", "--peer net_tap0"),
    ("run --peer net_null0", "which interface"),
    ("run ib0 ib1 --peer net_null0", 'does not expect "ib1"'),
    ("run ib0,devx=0 --peer net_null0", "no interface name"),
    ("run ib0 --peer net_null0 --claim udp:99999", "1 to 65535"),
    ("run ib0 --peer net_null0 --claim 192.0.2.0/24 --claim 192.0.2.7", "overlaps"),
    ("run ib0 --peer net_null0 --queues 17", "1 to 16"),
    ("run ib0 --peer net_null0 --peer-mtu 9k", "576 to 9000"),
    ("run ib0 --peer net_null0 --peer-mac ff:ff:ff:ff:ff:ff", "unicast"),
    ("run ib0 --peer net_null0 --gateway 192.0.2.1/24", "without a prefix"),
    ("run ib0 --peer net_null0 --mode ud", "or split"),
    ("run ib0 --peer net_null0 --devx no", "0 for plain verbs"),
    ("run ib0 --config /nonexistent", "No such file"),
    ("run ib0 --config /dev/zero", "over 1 MiB"),
    ("run ib0 --json", "does not take --json"),
    ("claim add", "claim add CLAIM"),
    ("claim add nowhere9 udp:x", "1 to 65535"),
    ("claim list nowhere9", "no sidecar runs on nowhere9"),
    ("stats --interval 0", "give seconds"),
    ("start ib0", "use run, check, claim, reload, health or stats"),
    ("run ib0 --peer net_tap0 --address 192.0.2.7", "its prefix length"),
    ("run ib0 --peer net_tap0 --address 192.0.2.7/33", "its prefix length"),
    ("run ib0 --peer net_tap0 --address 192.0.2.7/24,192.0.2.7/25", "two prefix lengths"),
    ("health nowhere9", "no sidecar runs on nowhere9"),
    ("health --json", "does not take --json"),
    ("stats --prometheus --live", "no other option"),
])
def test_a_bad_command_line_gets_one_line(line, complaint):
    assert complaint in refusal(IPOIB, *line.split())


@pytest.mark.parametrize("peer, complaint", [
    ("net_tap0,ifname=pod0", 'no argument "ifname": use iface'),
    ("net_tap0,IFACE=pod0", 'no argument "IFACE"'),
    ("net_tap0,pod0", 'no argument "pod0"'),
    ("net_tap0,iface", "give it a value"),
    ("net_tap0,iface=a,iface=b", "given twice"),
    ("net_tap0,iface='pod0'", "leave the quotes out"),
    ("net_tap0 iface=pod0", "put a comma before each"),
    ("net_tap0;iface=pod0", "put a comma before each"),
    ("net_tap0,iface=pod0 mac=fixed", "put a comma between"),
    ("virtio_user0,path=/dev/vhost-net,iface=sixteen-letters0", "up to 15"),
    ("virtio_user0,path=/dev/vhost-net,queue_size=1k", "give a number"),
    ("net_memif0,role=server;socket=/run/a.sock", "put a comma between"),
    ("net_memif0,role=sever", "give server or client"),
    ("net_memif0,role=server,socket-abstract=0", "give yes or no"),
    ("net_memif0,role=server,sock=/run/a.sock", 'no argument "sock"'),
    ("net_memif0,mac=2:0:0", "give an address"),
    ("net_af_packet0,ifac=eth2", 'no argument "ifac"'),
])
def test_an_argument_that_the_peer_would_ignore_is_refused(peer, complaint):
    assert complaint in refusal(IPOIB, "run", "ib0", "--peer", peer)


@pytest.mark.parametrize("interface, complaint", [("eth0", "is Ethernet"), ("ib7", '"ib7"')])
def test_only_an_ipoib_interface_will_do(interface, complaint):
    assert complaint in refusal(SIM, "--", IPOIB, "run", interface, "--peer", "net_null0")


# DPDK 25.11 has new words for each of these.
@pytest.mark.parametrize("options, complaint", [
    ("--bogus", "EAL: un(recognized option|known argument) '?--bogus.; "),
    ("-m", "EAL: (option requires an argument -- 'm'|.* -m .*value.); "),
    ("--iova-mode=x", "EAL: invalid (parameters for --iova-mode|iova mode parameter 'x'); "),
    ("-l 99999", "EAL: (lcore|argument) 99999 "),
    ("stray", '"stray" is no EAL option'),
])
def test_a_bad_eal_option_gets_one_line(options, complaint):
    assert re.search(complaint, refusal(*RUN_ON_SHIM, "--", *options.split()))


def test_an_eal_option_may_repeat_a_default():
    """The stray word is noticed only once EAL has started."""
    options = "--no-huge -m 64 --no-shconf --iova-mode va --file-prefix=qpmd-test stray"
    assert '"stray" is no EAL option' in refusal(*RUN_ON_SHIM, "--", *options.split())


def test_eals_usage_is_there_on_request():
    assert "--file-prefix" in output_of(*RUN_ON_SHIM, "--", "--help")


@pytest.mark.parametrize("line, complaint", [
    ("claim udp:7001", "NAME = VALUE"),
    ("claim: udp:7001", "NAME = VALUE"),
    ("[broken", "NAME = VALUE"),
    ("[ib1]", "second section"),
    ("clam = udp:7001", "no setting"),
    ("claim =", "is empty"),
    ("claim = udp:6000-7000", "overlaps"),
    ("claim = udp:70#01", "cannot hold #"),
    ("queues = 2", "set twice"),
    ("claim = " + ",".join(f"tcp:{port}" for port in range(1, 50)), "several lines"),
])
def test_a_bad_line_is_named_by_its_number(tmp_path, line, complaint):
    (tmp_path / "bad.conf").write_text(f"{SAMPLE}{line}\n")
    number = SAMPLE.count("\n") + 1
    assert re.search(f"line {number}: .*{complaint}",
                     refusal(IPOIB, "run", "--config", tmp_path / "bad.conf"))


def check(path, *options):
    """`check` tries the peer, so it gets a network namespace of its own."""
    return run("unshare", "-Urn", SIM, "--link", "ib", "--", IPOIB, "check", "--config", path,
               *options).stdout


@pytest.mark.parametrize("text", [
    "\ufeff" + SAMPLE.replace("\n", "\r\n"),
    SAMPLE.replace(" = ", "\t=\u00a0").replace("\n", "  \n  ").rstrip(),
    SAMPLE.replace("claim", "Claim").replace("[sidecar]", "").replace("# ", "; "),
    re.sub(r"^(\w+) = (.*)", r'\1="\2"  # a remark', SAMPLE, flags=re.M),
], ids=["windows", "blanks", "capitals", "quotes"])
def test_a_file_means_the_same_however_it_is_typed(tmp_path, text):
    (tmp_path / "typed.conf").write_bytes(text.encode())
    output = check(tmp_path / "typed.conf")
    assert "claims             udp:7000 192.0.2.7 2001:db8::7\n" in output
    assert "peer               net_tap0,iface=qpmd0, queues: 1\n" in output


@pytest.mark.parametrize("typed, meant", [
    ("net_tap0 , iface = pod0, persist,", "net_tap0,iface=pod0,persist"),
    ("net_memif0,\trole=server, socket=/run/my app", "net_memif0,role=server,socket=/run/my app"),
    ("net_null0, size=64", "net_null0,size=64"),
])
def test_blanks_between_a_peers_arguments_do_not_count(tmp_path, typed, meant):
    (tmp_path / "typed.conf").write_text(f"interface = ib0\npeer = {typed}\n")
    assert f" {meant}, queues: 1\n" in check(tmp_path / "typed.conf")


def test_a_value_behind_a_semicolon_gets_a_warning(tmp_path):
    (tmp_path / "comments.conf").write_text("""claim = udp:7000 ; udp:7001
        gateway = 198.51.100.1 ;198.51.100.2
        peer = net_tap0 ; iface=pod0
        eal = --no-huge ; -l 2
        interface = ib0 ; note: the first port
        claim = udp:53 ; DNS
        claim = udp:54 # udp:55
        ; claim = udp:56""")
    output = check(tmp_path / "comments.conf")
    assert re.findall(r"line (\d): warning: the rest of the line .* comment", output) == [*"1234"]
    assert "claims             udp:7000 udp:53 udp:54\n" in output


def test_the_command_line_adds_to_lists_and_overrides_the_rest():
    output = check(ROOT / "app/ipoib/ipoib.conf", "--claim=tcp:80", "--queues=3")
    assert "2001:db8::7 tcp:80\n" in output and "queues: 3\n" in output


def test_the_units_command_reads_the_file_of_its_interface():
    unit = (BUILD / "app/ipoib/qpmd-ipoib@.service").read_text()
    program, *words = re.search("ExecStart=(.*)", unit)[1].replace("%i", "nowhere9").split()
    assert program.endswith("/bin/qpmd-ipoib")
    assert "cannot read /etc/qpmd/nowhere9.conf" in refusal(IPOIB, *words)


def test_the_benchmark_times_the_loop_beside_bare_forwarding():
    output = output_of(BUILD / "app/bench/qpmd-bench", "compare", "--json", "sidecar-both")
    (row,) = json.loads(output)["rows"]
    assert row["baseline"] == "net_qpmd"
    assert row["qpmd"]["pcie_bytes"] == pytest.approx(row["stock"]["pcie_bytes"], rel=0.01)
