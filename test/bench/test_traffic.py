"""qpmd-bench on real ports. No expected figure depends on the host's speed: each is a count, or
is taken in virtual time."""

import csv
import io
import json
import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptSrcLLAddr, IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether

import frames
from harness import BUILD, ENV, TIMEOUT, PCI, SIM, output_of, run
from live import BENCH, LOOPED, NOTICE, NULL, RING, bench, command, figures, rows


class Listener:
    """A sink or a reflector, from when it listens."""

    def __init__(self, words, **options):
        self.process = subprocess.Popen(command(f"{words} --json", **options), env=ENV, text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def __enter__(self):
        self.says("listening")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def says(self, pattern):
        assert any(re.search(pattern, line) for line in self.process.stderr)

    def row(self):
        return json.loads(self.process.communicate(timeout=TIMEOUT)[0])["rows"][0]


def test_percentiles_and_order_agree_with_the_obvious_way():
    assert "3 test(s)" in output_of(BUILD / "test/bench/test-figures")


@pytest.mark.parametrize("lcores, queues", [(1, 1), (2, 1), (2, 3)])
def test_a_clean_loop_returns_every_frame_on_every_queue(lcores, queues):
    row, = rows(f"generate --count 6001 --queues {queues} --size 100 --wait 60", lcores=lcores)
    assert figures(row) == [6001, 6001, 0, 0, 0, 0] and row["lcores"] == lcores
    assert [queue["rx_packets"] for queue in row["queues"]] == [
        6000 // queues + (queue == 0) for queue in range(queues)]
    assert row["rx_mpps"] == pytest.approx(6001 / row["rx_seconds"] / 1e6, rel=1e-5)
    assert row["rx_gbps"] == pytest.approx(row["rx_mpps"] * (100 + 20) * 8 / 1000, rel=1e-5)
    latencies = [value for key, value in row.items() if key.startswith("latency_")]
    assert len(latencies) == 6 and latencies == sorted(latencies) and latencies[0] > 0


@pytest.mark.parametrize("plant, expected", [
    # The frame that comes twice takes another's place, so two in ten are lost.
    ("disorder", [8000, 7200, 1600, 800, 800, 0]),
    ("stale", [8000, 8000, 800, 0, 0, 800]),
])
def test_planted_faults_are_counted_exactly(plant, expected):
    row, = rows("generate --count 8000 --flows 8 --queues 2 --wait 0.2", plant=plant)
    assert figures(row) == expected


def test_a_frame_stamped_after_its_arrival_has_no_latency_rather_than_zero():
    row, = rows("generate --count 800 --flows 8", plant="early")
    assert figures(row, "lost untimed") == [0, 80] and row["latency_min_us"] > 0


def test_generate_finds_a_reflectors_loss_and_delay():
    row, = rows("generate --rate 1M --count 50000 --wait 0.01",
                virtual={"loss": 200, "delay": 300e-6})
    assert figures(row, "tx_packets lost offered_mpps limit") == [50000, 250, 1, "rate"]
    assert row["tx_mpps"] == pytest.approx(1, rel=1e-3)
    assert 300 <= row["latency_min_us"] <= row["latency_max_us"] <= 304


def test_generate_finds_a_reflectors_rate_limit_behind_a_deep_buffer():
    row, = rows("generate --rate 1M --seconds 0.005 --wait 0.01",
                virtual={"limit": 400e3, "buffer": 1000})
    assert figures(row, "tx_mpps rx_mpps") == pytest.approx([1, 0.4], rel=0.005)
    assert "1.5 times as long to arrive as to send" in bench(
        "generate --rate 1M --seconds 0.005 --wait 0.01",
        virtual={"limit": 400e3, "buffer": 1000}).stdout


def test_a_run_that_fits_in_the_tx_ring_is_no_faster_than_the_link():
    row, = rows("generate --device eth0 --count 1000 --size 9000 --wait 0", port=(),
                under=(SIM, "--profile", "cx4lx", "--"))
    assert row["tx_gbps"] <= 25.0001


@pytest.mark.parametrize("words", ["--rate 10 --seconds 1.05s", "--rate 10 --seconds 1050ms",
                                   "--rate 10 --count 10 --queues 3"])
def test_a_slow_rate_is_not_mistaken_for_a_shortfall(words):
    row, = rows(f"generate {words}", virtual={"tick": 1e-5})
    assert row["tx_packets"] == 10 and row["tx_mpps"] == pytest.approx(10e-6, rel=1e-3)


@pytest.mark.parametrize("fault, reached", [
    # It runs for one millisecond in ten, and then catches up by 0.1 ms.
    ({"starved_from": 1e-3}, 0.11),
    ({"stuck_from": 0.25}, 0.5),
])
def test_a_sender_that_falls_short_says_so_and_fails(fault, reached):
    result = bench("generate --rate 1M --seconds 0.5", status=1, virtual=fault)
    shown = re.search(r"offered 1 Mpps, reached (\S+) Mpps \(limit: sender\)", result.stdout)
    assert float(shown[1]) == pytest.approx(reached, rel=0.05) and "short of" in result.stderr


@pytest.mark.parametrize("words, port", [
    ("--port net_ring0,net_ring1", (*RING, "--vdev", "net_ring1")),
    ("--loopback", NULL),
    ("--max-loss 99", NULL),
])
def test_total_loss_is_loss(words, port):
    row, = rows(f"generate --count 100 --wait 0.01 {words}", status=1, port=port)
    assert figures(row, "tx_packets lost latency_min_us") == [100, 100, None]


def test_total_loss_is_loss_once_a_smaller_size_has_come_back():
    found = rows("generate --count 9 --size 64,900 --wait 0.01", status=1, virtual={"largest": 99})
    assert [row["lost"] for row in found] == [0, 9]


@pytest.mark.parametrize("max_loss, status", [("0.5", 0), ("0.5%", 0), ("0.49", 1), ("0", 1)])
def test_max_loss_sets_the_exit_status(max_loss, status):
    row, = rows(f"generate --count 2000 --wait 0.001 --max-loss {max_loss}", status=status,
                virtual={"loss": 200})
    assert figures(row, "lost loss_percent") == [10, 0.5]


@pytest.mark.parametrize("words, mpps", [
    ("--rate 1.5Mpps", 1.5), ("--rate 250kpps", 0.25), ("--rate 672Mbps", 1),
    ("--rate 0.672gbit/s", 1), ("--rate 12% --size 980", 0.15),
    ("--rate 1Gb/s --size imix", 1000 / 8 / ((7 * 64 + 4 * 594 + 1518) / 12 + 20)),
])
def test_a_rate_may_be_in_packets_bits_or_percent(words, mpps):
    """net_ring's link has 10 Gb/s."""
    row, = rows(f"generate --seconds 0.02 {words}", virtual={})
    assert figures(row, "offered_mpps tx_mpps") == pytest.approx([mpps, mpps], rel=1e-3)


def search(words="", status=0, **path):
    return rows(f"search --seconds 0.05 --wait 0.005 {words}", status=status,
                virtual={"buffer": 32, **path})[0]


@pytest.mark.parametrize("words, path", [
    ("", {"limit": 1234e3, "delay": 100e-6}),
    ("--rate 2M", {"limit": 150e3}),
    ("--rate 2M", {"limit": 700e3, "buffer": 1500}),
])
def test_the_search_finds_a_reflectors_rate_limit(words, path):
    row = search(words, **path)
    assert 0.99 <= row["zero_loss_mpps"] * 1e6 / path["limit"] <= 1.001
    assert figures(row, "lost limit") == [0, "loss"] and len(row["trials"]) <= 13
    assert row["latency_min_us"] == pytest.approx(path.get("delay", 0) * 1e6, abs=10)


def test_max_loss_sets_the_searchs_tolerance():
    path = {"limit": 500e3, "loss": 1000}
    assert search("--rate 1M --precision 10", **path)["throughput_mpps"] < 0.02
    row = search("--rate 1M --max-loss 0.2", **path)
    assert row["throughput_mpps"] == pytest.approx(0.5, rel=0.012) and row["zero_loss_mpps"] == 0


def test_a_search_that_is_starved_midway_keeps_its_fastest_pass():
    row = search("--rate 2M", limit=1.4e6, buffer=200, starved_from=0.13)
    passes = [trial for trial in row["trials"] if trial["lost"] == 0]
    assert [trial["fell_behind"] for trial in passes] == [False, True, True, True]
    assert row["zero_loss_mpps"] == passes[0]["reached_mpps"] == pytest.approx(1, rel=1e-3)
    assert figures(row, "offered_mpps limit") == [1, "sender"]


@pytest.mark.parametrize("starved_from, reached, limit", [(0, 1, "rate"), (1e-3, 0.11, "sender")])
def test_a_search_reports_no_more_than_it_reached(starved_from, reached, limit):
    row = search("--rate 1M", starved_from=starved_from)
    assert row["zero_loss_mpps"] == pytest.approx(reached, rel=0.05) and row["limit"] == limit


def test_a_search_without_loss_says_that_it_found_only_the_senders_limit():
    row, = rows("search --seconds 0.06")
    assert row["limit"] == "sender" and len(row["trials"]) == 1
    assert row["zero_loss_mpps"] == row["rx_mpps"] > 0


def test_a_search_that_receives_nothing_stops_and_says_why():
    result = bench("search --wait 0.01", status=1, virtual={"loss": 1})
    assert "no frame of up to 64 bytes comes back" in result.stderr and result.stdout == ""


def memif(folder, role):
    return "--no-pci", "--vdev", (f"net_memif0,role={role},socket={folder}/memif,"
                                  "socket-abstract=no")


def test_a_reflector_in_another_process_returns_every_frame(tmp_path_factory):
    folder = tmp_path_factory.mktemp("m")  # a socket's path must be short
    with Listener("reflect --queues 2", port=memif(folder, "server")) as reflector:
        row, = rows("generate --count 9000 --queues 2 --wait 60", port=memif(folder, "client"))
        reflector.process.send_signal(signal.SIGINT)
        assert figures(row) == figures(reflector.row()) == [9000, 9000, 0, 0, 0, 0]


def test_af_packet_works_in_a_namespace():
    cable = ("unshare", "-Urn", "sh", "-ec", 'ip link add v0 type veth peer name v1; '
             'ip link set v0 up; ip link set v1 up; exec "$@"', "sh")
    port = "--no-pci", "--vdev", "net_af_packet0,iface=v0", "--vdev", "net_af_packet1,iface=v1"
    row, = rows("generate --port net_af_packet0,net_af_packet1 --count 200 --wait 60",
                port=port, under=cable)
    assert figures(row, "tx_packets lost rx_port") == [200, 0, "net_af_packet1"]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "out.pcap"
    row, = rows("generate --count 40 --flows 4 --size 128 --to 02:00:00:00:00:77 --wait 0",
                port=("--no-pci", "--vdev", f"net_pcap0,tx_pcap={path}"))
    assert row["lost"] is None and row["latency_p50_us"] is None
    return frames.read(path)


def test_generated_frames_are_sound(generated):
    packets = list(map(Ether, generated))
    assert [packet[IP].src for packet in packets] == [f"198.18.0.{i % 4}" for i in range(40)]
    for packet in packets:
        rebuilt = packet.copy()
        del rebuilt[IP].chksum, rebuilt[IP].len, rebuilt[UDP].len
        assert bytes(rebuilt) == bytes(packet) and bytes(packet)[60:] == bytes(64)
        assert packet.dst == "02:00:00:00:00:77"


def sent(folder, words):
    path = folder / "sent.pcap"
    row, = rows(f"generate --wait 0 {words}",
                port=("--no-pci", "--vdev", f"net_pcap0,tx_pcap={path}"))
    assert row["tx_bytes"] == sum(map(len, frames.read(path)))
    return list(map(Ether, frames.read(path)))


def network_of(packet):
    return packet[IP] if IP in packet else packet[IPv6]


def is_sound(packet):
    """Whether its lengths and checksums are those that scapy would give it."""
    rebuilt = packet.copy()
    del rebuilt[UDP].len
    if IP in packet:
        del rebuilt[IP].chksum, rebuilt[IP].len
    else:
        del rebuilt[IPv6].plen, rebuilt[UDP].chksum
    return bytes(rebuilt) == bytes(packet) and "Padding" not in packet


@pytest.mark.parametrize("words, sources, destinations", [
    ("--src-ip 10.0.0.254-10.0.1.0 --dst-ip 192.0.2.6/31",
     ["10.0.0.254", "10.0.0.255", "10.0.1.0"], ["192.0.2.6", "192.0.2.7"]),
    ("--src-ip 2001:db8::ffff:ffff-2001:DB8::1:0:1 --dst-ip 2001:db8:1::/127",
     ["2001:db8::ffff:ffff", "2001:db8::1:0:0", "2001:db8::1:0:1"],
     ["2001:db8:1::", "2001:db8:1::1"]),
    ("--src-ip 10.0.0.9 --flows 2", ["10.0.0.9", "10.0.0.10"], ["198.19.0.1"]),
    ("--ipv6 --flows 1", ["2001:2::1"], ["2001:2:0:1::1"]),
])
def test_each_range_advances_with_each_frame(words, sources, destinations, tmp_path):
    packets = sent(tmp_path, f"{words} --src-port 65531-65535 --dst-port 9 --count 70")
    assert [(network_of(p).src, network_of(p).dst, p.sport, p.dport) for p in packets] == [
        (sources[i % len(sources)], destinations[i % len(destinations)], 65531 + i % 5, 9)
        for i in range(70)]
    assert all(map(is_sound, packets))


@pytest.mark.parametrize("words, smallest", [
    ("", 64), ("--vlan 4094", 68), ("--ipv6", 84), ("--ipv6 --vlan 4094", 88)])
def test_imix_has_a_fixed_order_with_any_headers(words, smallest, tmp_path):
    packets = sent(tmp_path, f"--size imix --count 100 --burst 7 {words}")
    period = [smallest if size == 64 else size
              for size in (64, 594, 64, 594, 64, 1518, 64, 594, 64, 594, 64, 64)]
    assert [len(packet) + 4 for packet in packets] == (period * 9)[:100]
    assert all(map(is_sound, packets))
    assert {packet[Dot1Q].vlan if Dot1Q in packet else 0 for packet in packets} == {
        4094 if "vlan" in words else 0}


@pytest.mark.parametrize("options, words", [
    (("--loopback",), "--device eth0 --ipv6 --vlan 5 --size imix"),
    (("--loopback",), "--device eth0 --src-ip 10.0.0.1 --dst-port 1-65535"),
    (("--link", "ib"), "--device ib0 --ipv6 --src-port 5 --dst-port 1001-1100"),
    (("--ports", 2), "--device eth0,eth1 --src-ip 2001:db8::/120 --dst-ip 2001:db8:1::1 "
                     "--to 2001:db8:1::1 --vlan 9"),
])
def test_any_headers_come_back_through_the_model_on_every_queue(options, words):
    row, = rows(f"generate --count 400 --queues 2 --wait 60 {words}", port=(),
                under=(SIM, *options, "--"))
    assert row["lost"] == 0 and all(queue["rx_packets"] > 50 for queue in row["queues"])


ROUTER = """
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
for side in 0 1; do
    ip link add v$side type veth peer name r$side
    ip link set v$side up; ip link set r$side up
    echo 1 >/proc/sys/net/ipv6/conf/v$side/disable_ipv6
    echo 8 >/proc/sys/net/ipv4/conf/v$side/arp_ignore
    ip addr add 10.$side.0.1/24 dev r$side; ip addr add 2001:db8:$side::1/64 dev r$side nodad
done
echo 1 >/proc/sys/net/ipv4/conf/r0/forwarding; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
exec "$@"
"""


@pytest.mark.parametrize("words", [
    "--src-ip 10.0.0.2 --to 10.0.0.1 --dst-ip 10.1.0.8/29",
    "--src-ip 2001:db8::2 --to 2001:db8::1 --dst-ip 2001:db8:1::8/125",
])
def test_linux_routes_the_frames_after_arp_or_nd_on_both_sides(words):
    port = "--no-pci", "--vdev", "net_af_packet0,iface=v0", "--vdev", "net_af_packet1,iface=v1"
    row, = rows(f"generate --port net_af_packet0,net_af_packet1 --count 100 --wait 60 {words}",
                port=port, under=("unshare", "-Urn", "sh", "-ec", ROUTER, "sh"))
    assert figures(row, "tx_packets lost") == [100, 0]


def listen_to(folder, words, packets):
    frames.write(folder / "in.pcap", packets)
    return rows(words, port=("--no-pci", "--vdev",
                             f"net_pcap0,rx_pcap={folder}/in.pcap,tx_pcap={folder}/out.pcap"))[0]


def test_a_sink_sees_loss_and_order_by_itself(generated, tmp_path):
    packets = list(generated)
    packets[8], packets[12] = packets[12], packets[8]
    packets[21] = packets[21][:100]
    packets[30:33] = [packets[29], bytes(60)]
    assert figures(listen_to(tmp_path, "sink --count 36", packets)) == [0, 39, 4, 1, 1, 2]


def test_a_reflector_answers_only_the_generator(generated, tmp_path):
    listen_to(tmp_path, "reflect --count 1", [frames.ether() / IP() / UDP(), generated[0]])
    answer, = map(Ether, frames.read(tmp_path / "out.pcap"))
    asked = Ether(generated[0])
    assert (answer.dst, answer.src, answer[IP].dst, answer[IP].src) == (
        asked.src, asked.dst, asked[IP].src, asked[IP].dst)


def test_a_reflector_turns_round_tagged_ipv6_with_its_ports(tmp_path):
    asked, = sent(tmp_path, "--ipv6 --vlan 7 --src-port 1 --dst-port 2 --count 1")
    listen_to(tmp_path, "reflect --count 1", [asked])
    answer, = map(Ether, frames.read(tmp_path / "out.pcap"))
    assert (answer.vlan, answer[IPv6].src, answer[IPv6].dst, answer.sport, answer.dport) == (
        7, asked[IPv6].dst, asked[IPv6].src, 2, 1) and is_sound(answer)


def test_a_sink_answers_arp_and_nd_only_for_its_addresses(generated, tmp_path):
    asker = "02:00:00:00:00:99"
    link = Ether(src=asker, dst="ff:ff:ff:ff:ff:ff") / Dot1Q(vlan=3)
    requests = [link / ARP(hwsrc=asker, psrc="10.0.0.1", pdst=f"10.0.0.{i}") for i in (7, 9, 10)]
    requests += [link / IPv6(src="fe80::1", dst=f"ff02::1:ff00:{i}") / ICMPv6ND_NS(tgt=f"a::{i}")
                 / ICMPv6NDOptSrcLLAddr(lladdr=asker) for i in (1, 2)]

    def answer(addresses):
        listen_to(tmp_path, f"sink --count 1 --dst-ip {addresses}", [*requests, generated[0]])
        only, = map(Ether, frames.read(tmp_path / "out.pcap"))
        assert (only.dst, only.vlan) == (asker, 3)
        return only

    arp, nd = answer("10.0.0.8-10.0.0.9"), answer("a::2")
    assert (arp.op, arp.psrc, arp.hwsrc, arp.pdst) == (2, "10.0.0.9", arp.src, "10.0.0.1")
    assert (nd[ICMPv6ND_NA].tgt, nd.lladdr, nd[IPv6].dst) == ("a::2", nd.src, "fe80::1")


def test_a_sweep_ends_with_one_table_and_draws_its_figures(tmp_path):
    output = bench(f"generate --count 1000 --size 64,imix --cores 1,2 --wait 60 "
                   f"--chart {tmp_path}/chart.svg", lcores=2).stdout
    lines = [line.split() for line in output.split("\nSummary\n")[1].splitlines()[1:]]
    assert [line[:3] for line in lines] == [["net_ring", size, cores] for cores in "12"
                                            for size in ("64", "imix")]
    chart = ElementTree.parse(tmp_path / "chart.svg")
    bars = [float(box.get("height")) for box in chart.iterfind("{*}rect[@x]")
            if box.get("width") != "12.0"]
    rates = [float(line[5]) for line in lines]
    assert bars == pytest.approx([rate * max(bars) / max(rates) for rate in rates], abs=0.2)
    assert len(chart.findall("{*}polyline")) == 4
    assert {"Cores", "IMIX", "64 bytes, 2 cores"} <= {text.text for text in chart.iter()}


def test_a_chart_shows_the_sent_rate_if_nothing_comes_back(tmp_path):
    bench(f"generate --count 1 --wait 0 --chart {tmp_path}/chart.svg", port=NULL)
    assert "Sent rate in Mpps" in {text.text for text in ElementTree.parse(
        tmp_path / "chart.svg").iter()}


@pytest.mark.parametrize("options, device", [(("--loopback",), "eth0"), (("--link", "ib"), "ib0")])
def test_a_sweep_of_cores_gives_each_its_own_queue(options, device):
    found = rows(f"generate --device {device} --cores 2,1 --count 300 --wait 60", port=(), lcores=2,
                 under=(SIM, *options, "--"))
    assert [(row["lcores"], len(row["queues"]), row["lost"]) for row in found] == [
        (2, 2, 0), (1, 1, 0)]


def test_progress_is_shown_for_each_queue_until_interrupted():
    with Listener("sink --queues 2 --per-queue") as sink:
        sink.says(r"^ +1 s  tx +0.000 Mpps +0.000 Gb/s  rx ")
        sink.says(r"^queue  1  tx")
        sink.process.terminate()
        assert sink.row()["rx_packets"] == 0


def test_csv_has_a_record_for_each_size_and_queue():
    output = bench("generate --count 10 --queues 2 --size 64,1518 --csv").stdout
    records = list(csv.DictReader(io.StringIO(output)))
    assert [figures(record, "size queue rx_bytes lost") for record in records] == [
        ["64", "0", "300", ""], ["64", "1", "300", ""], ["64", "all", "600", "0"],
        ["1518", "0", "7570", ""], ["1518", "1", "7570", ""], ["1518", "all", "15140", "0"]]
    assert all(record["cpu"] and record["dpdk"].startswith("DPDK") and record["model"] == "false"
               for record in records)


def test_compare_puts_the_same_traffic_through_both_drivers():
    result = json.loads(bench("compare --device eth0 --count 500 --queues 2 --size 64,4000 "
                              "--wait 60 --json", port=(), under=LOOPED).stdout)
    assert result["model"] and [figures(row, "tx_driver size") for row in result["rows"]] == [
        ["mlx5_pci", 64], ["mlx5_pci", 4000], ["net_qpmd", 64], ["net_qpmd", 4000]]
    for row in result["rows"]:
        assert figures(row) == [500, 500, 0, 0, 0, 0] and row["tx_firmware"]
        assert all(queue["rx_packets"] for queue in row["queues"])
    stock, qpmd = result["rows"][1::2]
    assert qpmd["mpps_ratio"] == pytest.approx(qpmd["rx_mpps"] / stock["rx_mpps"], rel=1e-5)
    assert qpmd["ticks_ratio"] == pytest.approx((qpmd["tx_ticks"] + qpmd["rx_ticks"])
                                                / (stock["tx_ticks"] + stock["rx_ticks"]), rel=1e-5)


@pytest.mark.parametrize("options, words", [
    ((), "--device mlx5_0 --loopback"),
    ((), "--device mlx5_0 --loopback --driver mlx5"),
    (("--ports", 2), f"--device eth0,{PCI[1]}"),
    (("--link", "ib"), "--device ib0 --qpmd-args claim=udp:7000"),
    (("--link", "ib", "--loopback", "--fault", "no-devx"), "--device ib0 --queues 2"),
])
def test_a_card_needs_no_second_host_and_the_model_is_named(options, words):
    output = bench(f"generate --count 300 --wait 60 {words}", port=(),
                   under=(SIM, *options, "--")).stdout
    assert "lost 0, reordered 0, duplicated 0; foreign 0" in output and NOTICE in output


def test_sizes_and_bits_on_infiniband_are_those_of_ipoib(tmp_path):
    under = SIM, "--link", "ib", "--tx-pcap", tmp_path / "sent.pcap", "--"
    found = rows("generate --device ib0 --count 100 --queues 2 --size 65,2044 --wait 60", port=(),
                 under=under)
    erf_header = 16
    captured = [len(record) - erf_header for record in frames.read(tmp_path / "sent.pcap")]
    for row, size, on_the_wire in zip(found, (65, 2044), (captured[-101], captured[-1])):
        assert figures(row, "size link rx_bytes lost") == [size, "IPoIB", 100 * size, 0]
        assert all(queue["rx_packets"] for queue in row["queues"])
        for way in "tx", "rx":
            assert row[f"{way}_gbps"] / row[f"{way}_mpps"] * 1000 / 8 == pytest.approx(
                on_the_wire, rel=1e-5)
    assert "lower --size to 2044" in bench("generate --device ib0 --size 2045", status=1, port=(),
                                           under=under).stderr


def test_other_ports_are_not_called_the_model():
    assert NOTICE not in bench("generate --count 1").stdout


@pytest.mark.parametrize("words, message", [
    ("generate", "name a ConnectX with --device"),
    ("generate --device nonesuch", '"nonesuch"'),
    ("generate --size 63 -- -l0", "--size takes a number from 64 to 9216"),
    ("generate --rate nan -- -l0", "--rate takes a number"),
    ("generate --rate 10G -- -l0", "could mean bits or packets"),
    ("generate --rate 1GBps -- -l0", "could mean bits or bytes"),
    ("generate --rate 101% -- -l0", "up to 100"),
    ("generate --src-ip 10.0.0.1/24 -- -l0", "could mean one address or a whole prefix"),
    ("generate --src-ip 10.0.0.0/15 -- -l0", "up to 65536 addresses"),
    ("generate --dst-ip ::/0 -- -l0", "up to 65536 addresses"),
    ("generate --dst-ip 10.0.0.9-10.0.0.1 -- -l0", "lowest address first"),
    ("generate --dst-ip 10.0.0.1-9 -- -l0", "a range such as"),
    ("generate --dst-ip 10.0.0.1 --ipv6 -- -l0", "mix IPv4 with IPv6"),
    ("generate --src-ip 10.0.0.0/24 --flows 9 -- -l0", "leave --flows out"),
    ("generate --dst-port 9-65536 -- -l0", "a port up to 65535"),
    ("generate --src-ip 255.255.255.253 --flows 4 -- -l0", "past the highest address"),
    ("generate --seconds 5m -- -l0", "as in 10, 10s or 500ms"),
    ("generate --no-huge", "--no-huge is one of EAL's options, which go after --"),
    ("generate --json --csv -- -l0", "not both"),
    ("generate --vlan 4095 -- -l0", "from 1 to 4094"),
    ("generate --max-loss 101 -- -l0", "a percentage from 0 to 100"),
    ("generate --cores 4 --queues 1 -- -l0", "raise --queues"),
    ("generate --chart a.png -- -l0", "ends in .svg"),
    ("generate --chart /nonesuch/a.svg -- -l0", "cannot write /nonesuch/a.svg"),
    ("generate --queues 1.5 -- -l0", "whole number"),
    ("generate --queues 4 --flows 2 -- -l0", "raise --flows"),
    ("generate --to 2:0 -- -l0", "MAC address"),
    ("generate --driver mlx5 -- -l0", "need --device"),
    ("sink --rate 1M -- -l0", "the generator's"),
    ("search --count 5 -- -l0", "leave --count out"),
    ("compare --size 64", "--size is for generate"),
    ("compare --device a,b,c", "one name, or two"),
    ("compare io --device a", 'unexpected "io"'),
])
def test_a_bad_command_line_is_explained(words, message):
    result = run(BENCH, *words.split())
    assert result.returncode != 0 and message in result.stdout


@pytest.mark.parametrize("words, port, message", [
    ("generate", ("--no-pci",), "EAL has no port"),
    ("generate", (*RING, "--vdev", "net_ring1"), "EAL has the port net_ring1"),
    ("generate --ipv6 --size 64", RING, "the smallest size is 84"),
    ("generate --cores 1,2", RING, "EAL has too few lcores (1)"),
    pytest.param("generate --to 192.0.2.1", RING, "192.0.2.1 does not answer ARP from 198.18.0.0",
                 marks=pytest.mark.long),
    ("generate --queues 17", RING, "at most 16 queues"),
    ("generate --queues 16 --ring 32768", RING, "no memory for"),
])
def test_an_unfit_port_is_explained(words, port, message):
    assert message in bench(words, status=1, port=port).stderr
