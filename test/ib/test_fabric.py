"""qpmd among Linux hosts that share LIDs and QP numbers, under a slow subnet administrator."""

import contextlib
import re

import pytest

from harness import BUILD, PCI, ROOT, Machine, Program, Testpmd, output_of, until

OWN, OWN6, GROUP = "192.0.2.1", "2001:db8::1", "239.1.1.1"
PATH_QUERY = "infiniband.mad.attributeid == 0x35 && infiniband.mad.method == 1"
JOIN = "infiniband.mad.attributeid == 0x38 && infiniband.mad.method == 2"
SEND_ONLY = 8
CROWD = 40


class Subnet(Machine):
    def inside(self, host, command):
        return self.run(f"ip netns exec {host} sh -ec '{command}'")

    def add_host(self, host, netdev, address):
        self.run(f"ip netns add {host} && ip link set {netdev} netns {host}")
        self.inside(host, f"ip link set {netdev} up; ip addr add {address}/24 dev {netdev}")

    def link_address(self, netdev, host=None):
        where = f"-n {host}" if host else ""
        return re.search(r"infiniband (\S+)", self.run(f"ip {where} link show {netdev}"))[1]

    def hide(self, host, netdev):
        """A static entry spares the host ARP, so that ib0's kernel never learns of it."""
        self.inside(host, f"ip neigh replace {OWN} lladdr {self.link_address('ib0')} dev {netdev}")

    def await_ping(self, host, address=OWN):
        ping = f"ip netns exec {host} ping -c1 -W2 {address}"
        until(lambda: self.attempt(ping)[0] == 0, f"{address} to answer {host}")

    def echo(self, host, address=OWN, count=1):
        """A single packet is sent again until it is answered; of several, none may be lost."""
        self.inside(host, f"/usr/bin/python3 -I -S {ROOT}/test/ib/peer.py {address} 7000 {count} 9")

    def udp_received(self, host):
        counts = re.search(r"Udp: (\d+) (\d+)", self.inside(host, "cat /proc/net/snmp"))
        return int(counts[1]) + int(counts[2])

    def captured(self, condition, field="frame.number"):
        lines = output_of("tshark", "-r", self.tx_pcap, "-Y", condition, "-Tfields", "-e", field)
        return [int(line, 0) for line in lines.splitlines() if re.fullmatch(r"[\dxa-f]+", line)]

    @contextlib.contextmanager
    def fault(self, spec):
        self.ctl("fault", spec)
        try:
            yield
        finally:
            self.ctl("fault", "none")

    @contextlib.contextmanager
    def without_umad(self):
        self.run("mkdir -p /dev/hidden && mv /dev/infiniband/umad* /dev/hidden")
        try:
            yield
        finally:
            self.run("mv /dev/hidden/* /dev/infiniband")

    def pmd_eal(self, devargs):
        return ["--in-memory", *self.eal()[:-1], f"net_qpmd0,{devargs}"]

    def refusal(self, devargs):
        output = self.attempt(["dpdk-testpmd", *self.pmd_eal(devargs), "--",
                               "--total-num-mbufs=4096"])[1]
        assert "Port 0: 02:" not in output, output
        return output


class Pmd(Testpmd):
    """testpmd in a host's namespace, or in the first. It forwards from the start."""

    def __init__(self, machine, devargs, mode="5tswap", *options, host=None):
        Program.__init__(self, machine, *["ip", "netns", "exec", host] * bool(host), "dpdk-testpmd",
                         *machine.pmd_eal(devargs), "--", "-i", "--no-flush-rx",
                         "--total-num-mbufs=4096", "--port-topology=loop", "--burst=1",
                         f"--forward-mode={mode}", *options)
        self.banner = self.prompt()
        assert "Port 0: 02:" in self.banner, self.banner
        self("start")

    def send_one(self):
        self("stop", "start tx_first")

    def received(self):
        return self.stats()["RX-packets"]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """`near` and `far` have physical ports, and `virtual` has one behind the LID of `far`."""
    with Subnet(tmp_path_factory.mktemp("kernel"), "--link", "ib", "--ports", 4, "--ib-virtual", 1,
                attach="vm") as machine:
        machine.run(f"ip addr add {OWN}/24 dev ib0")
        hosts = {"near": "ib1", "far": "ib2", "virtual": "ib3"}
        assert len({machine.link_address(netdev)[:11] for netdev in hosts.values()}) == 1
        for number, (host, netdev) in enumerate(hosts.items(), 2):
            machine.add_host(host, netdev, f"192.0.2.{number}")
        for host in hosts:
            machine.await_ping(host)
        yield machine


@pytest.fixture(scope="module")
def vfio(tmp_path_factory):
    with Subnet(tmp_path_factory.mktemp("vfio"), "--link", "ib", "--ports", 3, "--ib-virtual", 1,
                attach="vfio") as machine:
        machine.add_host("near", "ib1", "192.0.2.2")
        machine.add_host("virtual", "ib2", "192.0.2.3")
        machine.inside("near", "echo 0 >/proc/sys/net/ipv6/conf/ib1/disable_ipv6; "
                       "ip addr add 2001:db8::2/64 dev ib1 nodad")
        yield machine


def test_a_reply_reaches_the_pod_that_asked_and_not_its_neighbour_on_the_lid(kernel):
    kernel.inside("near", "ip link add link ib1 name pod0 type ipoib; ip link set pod0 netns 1")
    kernel.add_host("pod", "pod0", "192.0.2.20")
    kernel.hide("pod", "pod0")
    with Pmd(kernel, "dev=ib0,claim=udp:7000"):
        kernel.echo("near")
        kernel.echo("pod")
        kernel.echo("pod", count=5)


def test_peers_with_one_lid_and_qp_number_each_get_their_replies(kernel):
    with Pmd(kernel, "dev=ib0,claim=udp:7000"):
        for host in ("far", "virtual") * 2:
            kernel.echo(host, count=5)


def test_a_virtual_port_answers_without_umad_and_receives_its_siblings_multicast(kernel):
    kernel.await_ping("far", "192.0.2.4")
    kernel.await_ping("near", "192.0.2.4")
    with kernel.without_umad(), Pmd(kernel, f"dev=ib3,claim=udp:7000,claim={GROUP}",
                                    host="virtual") as pmd:
        assert "cannot open the MAD device" in pmd.banner
        for host in "far", "near":
            kernel.echo(host, "192.0.2.4", count=5)
        kernel.attempt(f"ip netns exec far ping -c3 -i0.2 -W0.1 -I ib2 {GROUP}")
        until(lambda: pmd.received() == 13, "the sibling's multicast")


@pytest.mark.long
def test_a_peer_in_mode_split_is_answered_on_the_qp_that_receives(kernel):
    lid = int(kernel.run("cat /sys/class/infiniband/mlx5_0/ports/1/lid"), 0)
    mac = f"02{kernel.link_address('ib0')[2:11]}:00:{lid:02x}"
    kernel.inside("near", "ip addr add 192.0.2.30/32 dev ib1")
    with (Pmd(kernel, "dev=ib0,claim=udp:7000"),
          Pmd(kernel, "dev=ib1,claim=udp:7000,ipoib_mode=split", "rxonly", f"--eth-peer=0,{mac}",
              f"--tx-ip=192.0.2.30,{OWN}", "--tx-udp=7000", host="near") as sender):
        until(lambda: sender.send_one() or sender.received(), "a reply")
    kernel.inside("near", "ip addr del 192.0.2.30/32 dev ib1")


def test_the_tools_say_when_split_is_the_only_mode_left(kernel):
    tools = [[BUILD / "app/info/qpmd-info", "--selftest", "ib0"],
             [BUILD / "app/ipoib/qpmd-ipoib", "check", "ib0"]]
    assert "only mode left" not in kernel.attempt(tools[1])[1]
    with kernel.fault("refuse-overlay"):
        for tool in tools:
            assert "split is the only mode left" in kernel.attempt(tool)[1]


@pytest.mark.parametrize("backend, devargs", [
    pytest.param("kernel", "dev=ib0", id="kernel"),
    pytest.param("vfio", f"dev={PCI[0]}", id="vfio", marks=pytest.mark.long)])
def test_a_sender_joins_as_a_send_only_member_of_a_group_that_linux_can_join(request, backend,
                                                                             devargs):
    machine = request.getfixturevalue(backend)
    group, mgid = "239.2.2.2", "ff12:401b:ffff::f02:202"
    with Pmd(machine, devargs, "rxonly", "--eth-peer=0,01:00:5e:02:02:02",
             f"--tx-ip={OWN},{group}") as pmd:
        until(lambda: pmd.send_one() or machine.captured(f"udp && infiniband.grh.dgid == {mgid}"),
              "a packet to the group itself")
        assert set(machine.captured(f"{JOIN} && infiniband.mcmemberrecord.mgid == {mgid}",
                                    "infiniband.mcmemberrecord.joinstate")) == {SEND_ONLY}
        before = machine.udp_received("near")
        with Program(machine, "ip", "netns", "exec", "near", "/usr/bin/python3", "-S",
                     ROOT / "test/ipoib/talk.py", "echo", "member", 9, group, "ib1") as member:
            member.says("member listens")
            until(lambda: pmd.send_one() or machine.udp_received("near") > before, "the member")


def add_crowd(kernel, network, link_address_of):
    kernel.run(" && ".join(f"ip neigh add {network}.{n} lladdr {link_address_of(n)} dev ib0"
                           for n in range(1, CROWD + 1)))


def test_mode_ud_starts_and_answers_arp_while_the_administrator_is_silent(kernel):
    with kernel.fault("sa-silent"), Pmd(kernel, "dev=ib0,ipoib_mode=ud,claim=192.0.2.78") as pmd:
        assert "does not answer" in pmd.banner
        kernel.echo("near", "192.0.2.78")


def test_mode_ud_waits_until_the_kernel_has_joined_the_broadcast_group(kernel):
    kernel.run(f"/usr/bin/python3 -I -S {ROOT}/test/ib/leave_group.py ff12:401b:ffff::ffff:ffff")
    query = "infiniband.mad.attributeid == 0x38 && infiniband.mad.method == 1"
    queries = len(kernel.captured(query))
    with Program(kernel, "dpdk-testpmd", *kernel.pmd_eal("dev=ib0,ipoib_mode=ud"), "--",
                 "--total-num-mbufs=4096", "--stats-period=1") as pmd:
        until(lambda: len(kernel.captured(query)) > queries + 1, "a refused query to be repeated")
        assert "Port 0" not in pmd.output()
        kernel.ctl("sm", "restart")
        pmd.says("Port 0: 02:")
    for host in "near", "far", "virtual":
        kernel.await_ping(host)


def test_a_silent_administrator_holds_up_no_start_and_no_claim(kernel):
    near = kernel.link_address("ib1", "near")
    add_crowd(kernel, "198.18.0", lambda n: f"{near[:-5]}77:{n:02x}")
    queries = len(kernel.captured(PATH_QUERY))
    try:
        with kernel.fault("sa-silent"), Pmd(kernel, f"dev=ib0,claim={GROUP}") as pmd:
            assert "does not answer" in pmd.banner
            assert "created" in pmd("flow create 0 ingress pattern ipv4 / udp dst is 7000 / end "
                                    "actions queue index 0 / end")
            kernel.echo("near", count=5)
            assert len(kernel.captured(PATH_QUERY)) - queries < CROWD
    finally:
        kernel.run("ip neigh flush to 198.18.0.0/24 nud all")


@pytest.mark.parametrize("backend, devargs", [
    pytest.param("kernel", "dev=ib0,ipoib_mode=ud", id="ud", marks=pytest.mark.long),
    pytest.param("vfio", f"dev={PCI[0]}", id="vfio")])
def test_late_answers_count(request, backend, devargs):
    machine = request.getfixturevalue(backend)
    with machine.fault("sa-delay=1500"), Pmd(machine, f"{devargs},claim=192.0.2.77"):
        machine.echo("near", "192.0.2.77")
        machine.echo("virtual", "192.0.2.77")


def test_an_ipv6_prefix_is_refused_with_the_route_that_works(vfio):
    prefix = f"dev={PCI[0]},claim=2001:db8:0:1::/64"
    route = re.search("`(ip route add .*) ADDRESS`", vfio.refusal(prefix))[1]
    vfio.inside("near", f"{route} {OWN6}")
    with Pmd(vfio, f"{prefix},claim={OWN6}"):
        vfio.echo("near", "2001:db8:0:1::7")


def test_after_lids_change_owner_replies_reach_their_senders_and_few_paths_are_asked_for(kernel):
    """`near` takes the LID of `far`, and has its QP number. Only `far` is a known neighbour."""
    far = kernel.link_address("ib2", "far")
    kernel.hide("near", "ib1")
    kernel.run("ip neigh flush dev ib0")
    add_crowd(kernel, "198.19.0", lambda _: far)
    lid = int(kernel.run("cat /sys/class/infiniband/mlx5_2/ports/1/lid"), 0)
    with Pmd(kernel, "dev=ib0,claim=udp:7000", "5tswap", f"--eth-peer=0,02{far[2:11]}:00:{lid:02x}",
             f"--tx-ip={OWN},192.0.2.3") as pmd:
        kernel.echo("far")
        queries = len(kernel.captured(PATH_QUERY))
        kernel.ctl("sm", "restart", "next-lids")
        for host in "far", "near", "virtual":
            kernel.echo(host)
        kernel.echo("near", count=5)
        before = kernel.udp_received("far")
        until(lambda: pmd.send_one() or kernel.udp_received("far") > before, "the old MAC address")
        assert len(kernel.captured(PATH_QUERY)) - queries < CROWD / 2


def test_without_umad_a_partitions_own_qkey_comes_from_the_kernel(kernel):
    kernel.ctl("sm", "restart", "new-pkeys")
    kernel.run("ip link add link ib0 name keyed up type ipoib pkey 0x8003 && "
               "ip addr add 203.0.113.1/24 dev keyed")
    until(lambda: "LOWER_UP" in kernel.run("ip link show keyed"), "the kernel to join")
    with (kernel.without_umad(),
          Pmd(kernel, "dev=keyed", "rxonly", "--eth-peer=0,02:00:12:34:00:77") as pmd):
        pmd.send_one()
        assert until(lambda: kernel.captured("udp && infiniband.bth.p_key == 0x8003",
                                             "infiniband.deth.q_key"), "a packet") == [0x1003]
