"""The sidecar as an operator runs it: it sets its container up, reloads, and reports its health."""

import contextlib
import re
import shlex

import pytest

from fabric import IPOIB, OWN, POD, TALK, TAP, UNIT, VIRTIO, Chat, Fabric, Sidecar, claims, inside
from harness import BUILD, ROOT, Program, Testpmd, until

ADDRESSES = f"--address={POD[0]}/24", f"--address={POD[1]}/64"
WITH_NETNS = "setpriv", f"{UNIT[1]},+sys_admin"
SILENT = "--peer=net_null0,no-rx=1"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("operation")) as machine:
        machine.advice = machine.follow_advice("ib0", *claims(*POD))
        machine.run("mkdir /run/www && echo hello >/run/www/index.html")
        yield machine


@contextlib.contextmanager
def container(guest):
    """A namespace with a web server, and no interface."""
    guest.run("ip netns add app")
    try:
        with Program(guest, *inside("app", "busybox", "httpd", "-f", "-p8080", "-h/run/www")):
            yield
    finally:
        guest.run("ip netns del app")


def await_page(guest, namespace, *addresses):
    for address in addresses:
        url = f"http://{f'[{address}]' if ':' in address else address}:8080/"
        fetch = inside(namespace, "timeout", 5, "busybox", "wget", "-qO-", url)
        until(lambda: "hello" in guest.attempt(fetch)[1], f"{url} to answer")


def await_health(guest, complaint=None, command=(IPOIB, "health")):
    def agrees():
        status, output = guest.attempt(command)
        return status == 0 if complaint is None else status == 1 and complaint in output

    until(agrees, f"health to say {complaint or 'healthy'}")


def write(guest, path, *lines):
    guest.run(f"printf '%s\\n' {shlex.join(lines)} >{path}")


@pytest.mark.parametrize("peer", [VIRTIO, pytest.param(TAP, marks=pytest.mark.long)],
                         ids=["virtio-user", "tap"])
def test_a_web_server_in_a_container_survives_every_outage(guest, peer):
    def assert_served():
        await_health(guest)
        for namespace in "remote", None:
            await_page(guest, namespace, *POD)

    def start():
        return Sidecar(guest, "ib0", "--config=/run/app.conf", wrapper=WITH_NETNS)

    lines = (f"peer = {peer}", "netns = app", f"address = {POD[0]}/24, {POD[1]}/64",
             f"claim = {POD[0]}, {POD[1]}")
    write(guest, "/run/app.conf", *lines)
    with container(guest):
        with start() as killed:
            assert_served()
            killed.kill()
        await_health(guest, "no sidecar runs")
        with start() as sidecar:
            assert_served()
            assert " mtu 2044 " in guest.run("ip -n app link show pod0")

            # While its name is taken, the interface cannot come back before `health` has looked.
            guest.run("ip link add pod0 type dummy && ip -n app link del pod0")
            await_health(guest, "cannot start peer")
            guest.run("ip link del pod0")
            assert_served()

            with guest.echo("app", 7001), Chat(guest, "udp", POD[0], 7001) as chat:
                assert chat.partner() == "app"
                write(guest, "/run/app.conf", *lines, "claim = udp:7000-7100")
                guest.run(f"kill -HUP {sidecar.pid}")
                sidecar.says("claimed udp:7000-7100\n.*reloaded")
                assert chat.partner() == "app"
            assert_served()
            for address in OWN:
                guest.await_ping("app", address)
        assert "qpmd-host" not in guest.run("ip link")


@pytest.mark.long
def test_the_interface_follows_a_namespace_that_is_replaced(guest):
    with contextlib.ExitStack() as first:
        first.enter_context(container(guest))
        with Sidecar(guest, "ib0", *claims(*POD), *ADDRESSES, "--netns=/run/netns/app", "--peer",
                     TAP):
            await_page(guest, "remote", POD[0])
            first.close()
            await_health(guest, "cannot open the namespace")
            with container(guest):
                await_page(guest, "remote", POD[0])
                # This one lives on under another name, with the interface in it.
                guest.run("touch /run/netns/old && mount --bind /run/netns/app /run/netns/old")
            with container(guest):
                await_page(guest, None, *POD)
                guest.run("ip -n app addr flush dev pod0 && ip -n app link set pod0 down")
                await_page(guest, "remote", *POD)
                await_health(guest)
            guest.run("ip netns del old")


@pytest.mark.long
class TestAReload:
    LINES = (f"peer = {TAP}", "netns = app", f"address = {POD[0]}/24", f"claim = {POD[0]}",
             "claim = udp:7000-7100")

    @pytest.fixture(scope="class")
    def sidecar(self, guest):
        write(guest, "/run/app.conf", *self.LINES)
        few_files = "prlimit", "--nofile=500", *WITH_NETNS
        with container(guest), Sidecar(guest, "ib0", "--config=/run/app.conf",
                                       wrapper=few_files) as sidecar:
            yield sidecar

    @pytest.mark.parametrize("lines, complaint", [
        (["address = 192.0.2.8/24", "claim = tcp:9, tcp:40000-41000"], "ulimit"),
        (["claim = tcp:9", "queues = 2"], "queues has changed"),
        (["claim = tcp:9", "claim = udp:7100"], "line 7: .*overlaps"),
    ])
    def test_that_fails_changes_nothing(self, guest, sidecar, lines, complaint):
        write(guest, "/run/app.conf", *self.LINES, *lines)
        output = guest.run(f"! {IPOIB} reload 2>/run/answer && sed 's/^/</' /run/answer")
        assert re.search(f"^<qpmd-ipoib: nothing is reloaded: .*{complaint}", output, re.M)
        assert sidecar.query("claim", "list") == [POD[0], "udp:7000-7100"]
        assert "192.0.2.8" not in guest.run("ip -n app address; ip route")

    def test_widens_a_range_and_replaces_an_address_without_loss(self, guest, sidecar):
        write(guest, "/run/app.conf", *self.LINES, f"address = {OWN[0]}/24")
        sidecar("reload")
        with guest.echo_at("app", OWN[:1], [7050]), Chat(guest, "udp", OWN[0], 7050) as chat:
            assert chat.partner() == "app"
            write(guest, "/run/app.conf", *self.LINES[:2], f"address = {OWN[0]}/24",
                  "claim = udp:7040-7200")
            sidecar("reload")
            assert chat.partner() == "app"
            assert guest.sweep(OWN[:1], [7050], [9000]) == "app"
        assert sidecar.query("claim", "list") == ["udp:7040-7200"]
        assert POD[0] not in guest.run("ip -n app address; ip route show dev qpmd-host$(cat "
                                       "/sys/class/net/ib0/ifindex)")
        with guest.echo(None, 7039):
            assert guest.sweep(OWN[:1], [7039], [100, 9000]) == "kernel"


@pytest.mark.parametrize("options", [[], pytest.param(["--devx=0"], marks=pytest.mark.long)],
                         ids=["devx", "verbs"])
def test_a_range_and_an_address_with_a_port_take_exactly_their_traffic(guest, options):
    second = "192.0.2.9", "2001:db8::9"
    ports, sizes = (7000, 7001, 7100, 7101, 53), (100, 9000)
    named = claims("udp:7001-7100", f"udp:{second[0]}:53", f"udp:[{second[1]}]:53")
    with contextlib.ExitStack() as stack:
        guest.run(f"ip addr add {second[0]}/32 dev ib0 && ip addr add {second[1]} dev ib0 nodad")
        stack.callback(guest.run, f"for a in {second[0]}/32 {second[1]}; do "
                                  "ip addr del $a dev ib0; done")
        stack.enter_context(container(guest))
        stack.enter_context(guest.echo_at(None, [*OWN, *second], ports))
        sidecar = stack.enter_context(Sidecar(
            guest, "ib0", *named, "--peer", TAP, "--netns=app", f"--address={second[0]}/24",
            f"--address={second[1]}/64", *options))
        stack.enter_context(guest.echo_at("app", second, ports))
        sidecar("claim", "add", "udp:7001-7100")
        assert guest.sweep(second, [7001, 7100, 53], sizes) == "app"
        assert guest.sweep(second, [7000, 7101], sizes) == "kernel"
        assert guest.sweep(OWN, [53], sizes) == "kernel"


def test_check_warns_of_an_address_that_no_claim_takes(guest):
    output = guest.run([IPOIB, "check", "ib0", "--netns=remote", *claims(POD[0]),
                        f"--address={POD[0]}/24", "--address=192.0.2.222/24"])
    assert re.findall(r"^warning +address +no claim takes packets to (\S+):", output, re.M) == [
        "192.0.2.222"]


def test_check_notices_that_its_commands_were_run(guest):
    assert "does not answer for: 2;" in guest.advice
    output = guest.run([IPOIB, "check", "ib0", *claims(*POD, "198.51.100.0/24")])
    assert re.search("^ok +ARP and ND", output, re.M)
    assert output.partition("\n\n")[2] == (
        f"# On the other hosts: ip route add 198.51.100.0/24 via {OWN[0]}\n")


@pytest.mark.long
@pytest.mark.parametrize("wrapper, options, complaint", [
    ([], ["--peer=nonsense0"], "cannot start peer"),
    ([], ["--peer", VIRTIO, "--queues=2"], "fewer than 2 queues"),
    ([], ["--peer=net_memif0,socket=/run/absent.sock"], "needs a listening server"),
    ([], ["--peer=net_tap0,iface=ib0"], "no other interface has its name"),
    ([], [SILENT, "--devx=0", f"--claim={POD[1]}"], "cannot claim"),
    ([], [SILENT, "--", "--bogus"], "cannot start EAL"),
    ([], [SILENT, ADDRESSES[0]], "a peer that makes an interface"),
    ([], ["--peer", TAP, "--netns=absent"], "create it"),
    ([], ["--peer", TAP, "--netns=/dev/null"], "is no network namespace"),
    ([], ["--peer=net_tap0,iface=ib1", "--netns=remote"], "has an interface ib1 already"),
    ([], ["--peer", TAP, f"--address={OWN[0]}/24"], "is an address of ib0"),
    (UNIT, ["--peer", TAP, "--netns=remote"], "needs CAP_SYS_ADMIN"),
    (["prlimit", "--nofile=500", *UNIT], [SILENT, "--claim=tcp:40000-41000"], "ulimit"),
])
def test_check_refuses_what_run_refuses_and_neither_changes_anything(guest, wrapper, options,
                                                                     complaint):
    state = "ip -br address; ip rule; ip route; ip -n remote -br address"
    before = guest.run(state)
    status, output = guest.attempt([*wrapper, IPOIB, "run", "ib0", *options])
    assert status == 1 and re.fullmatch(f"qpmd-ipoib: .*{complaint}.*\n", output)
    status, output = guest.attempt([*wrapper, IPOIB, "check", "ib0", *options])
    assert status == 1 and complaint in output
    assert guest.run(state) == before


@pytest.mark.long
@pytest.mark.parametrize("fault", ["none", "sa-silent"])
def test_check_passes_what_run_accepts_and_leaves_nothing(guest, fault):
    arguments = "ib0", "--mode=overlay", "--claim=udp:7000", "--peer", TAP, *ADDRESSES
    guest.ctl("fault", fault)
    try:
        output = guest.run([IPOIB, "check", *arguments])
        assert re.search("^ok +run +would start$", output, re.M)
        assert ("warning subnet manager" in output) == (fault != "none")
        assert "pod0" not in guest.run("ip link")
        with Sidecar(guest, *arguments):
            await_health(guest)
            status, output = guest.attempt([IPOIB, "check", *arguments])
            assert status == 1 and "another sidecar runs" in output
        assert "32000" not in guest.run("ip rule; ip -6 rule")
    finally:
        guest.ctl("fault", "none")


@pytest.mark.long
def test_health_follows_an_interface_that_is_set_up_by_hand(guest):
    with Sidecar(guest, "ib0", *claims(*POD), "--peer", VIRTIO, wrapper=UNIT) as sidecar:
        await_health(guest, "pod0 ")
        assert not sidecar.stats()["peer"]["up"]
        with guest.pod():
            await_health(guest)
            guest.run("ip -n pod address flush dev pod0")
            await_health(guest, "pod0 has no address")
            guest.run("ip -n pod link set pod0 down")
            await_health(guest, "pod0 is down")
        sidecar.says("the peer is back")
        assert "warning: the kernel does not answer" in sidecar("claim", "add", "192.0.2.99")


@pytest.mark.long
def test_health_notices_a_memif_application_that_is_absent_or_does_not_read(guest):
    memif = "net_memif0,socket=/run/sidecar.sock"
    eal = ["--lcores", "(0,1)@(0,1)", "--no-pci", "--in-memory", "--vdev", f"{memif},rsize=4"]
    with Sidecar(guest, "ib0", "--claim=udp:7000", "--peer", f"{memif},role=server") as sidecar:
        await_health(guest, "no application is connected")
        with Testpmd(guest, "--forward-mode=rxonly", eal=eal) as pmd:
            await_health(guest)
            flood = f"while echo >/dev/udp/{OWN[0]}/7000; do sleep 0.02; done"
            with Program(guest, *inside("remote", "bash", "-c", flood)):
                sidecar.says("unhealthy: the peer takes no packets")
            pmd.kill()


class TestUnderSystemd:
    @pytest.fixture(scope="class")
    def sidecar(self, guest):
        unit = (BUILD / "app/ipoib/qpmd-ipoib@.service").read_text()
        assert "Type=notify" in unit and "WatchdogSec=" in unit
        assert "SYS_ADMIN" not in re.search("CapabilityBoundingSet=.*", unit)[0]
        with Program(guest, *TALK, "notified", "/run/notify") as systemd:
            systemd.says("systemd listens")
            with Sidecar(guest, "ib0", "--claim=udp:9", '--peer=net_null"0\\,no-rx=1',
                         wrapper=["env", "NOTIFY_SOCKET=/run/notify", *UNIT]) as sidecar:
                yield sidecar
            systemd.says("STOPPING=1")

    def test_it_reports_readiness_and_feeds_the_watchdog(self, sidecar):
        sidecar.says(r"(?s:READY=1.*WATCHDOG=1.*WATCHDOG=1)")

    def test_prometheus_reads_its_counters(self, guest, sidecar):
        from prometheus_client.parser import text_string_to_metric_families

        guest.run(inside("remote", "bash", "-c", f"echo >/dev/udp/{OWN[0]}/9"))
        until(lambda: sidecar.stats()["claims"][0]["packets"], "the packet")
        text = sidecar.answer("stats", "--prometheus")
        families = list(text_string_to_metric_families(text))
        assert len({family.name for family in families}) == len(families)
        assert {family.type for family in families} == {"counter", "gauge"}
        samples = {(sample.name.removeprefix("qpmd_ipoib_"), *sample.labels.values()): sample.value
                   for family in families for sample in family.samples}
        assert samples["claim_packets_total", "ib0", "udp:9"] == 1
        assert samples["port_up", "ib0", 'net_null"0\\'] == samples["healthy", "ib0"] == 1
        assert samples["drops_total", "ib0", "too_big"] == 0
        counted = {name.removesuffix("_total") for name, *_ in samples}
        assert all({key, f"{key}_packets"} & counted for key in sidecar.stats()["totals"]
                   if not key.endswith("_per_second"))

    def test_health_and_stats_give_up_on_a_sidecar_that_hangs(self, guest, sidecar):
        guest.run(f"kill -STOP {sidecar.pid}")
        outcomes = [guest.attempt([IPOIB, command]) for command in ("health", "stats")]
        guest.run(f"kill -CONT {sidecar.pid}")
        assert all(status == 1 and "does not answer" in output for status, output in outcomes)
        await_health(guest)


def test_the_pod_manifest_works(guest):
    """Each container has only its own capabilities, and may not write to /proc/sys."""
    import yaml

    def confined(spec):
        capabilities = spec["securityContext"]["capabilities"]
        assert capabilities["drop"] == ["ALL"] and "SYS_ADMIN" not in capabilities.get("add", [])
        granted = "".join(f",+{name.lower()}" for name in capabilities.get("add", []))
        return inside("k8s", "sh", "-ec", 'mount --bind -o ro /proc/sys /proc/sys; exec "$@"', "-",
                      "env", f"PATH={IPOIB.parent}:/usr/bin:/bin", "setpriv", "--no-new-privs",
                      f"--bounding-set=-all{granted}")

    pod = yaml.safe_load((ROOT / "app/ipoib/kubernetes/pod.yaml").read_text())
    sidecar, web = pod["spec"]["containers"]
    startup, liveness, readiness = ([*confined(sidecar), *sidecar[name]["exec"]["command"]]
                                    for name in ("startupProbe", "livenessProbe", "readinessProbe"))
    # The pod's own kernel answers ARP for the claimed address, so the host's must not.
    guest.run(f"ip neigh del proxy {POD[0]} dev ib0 && ip -n remote neigh flush all && "
              "ip link add link ib0 name net1 type ipoib")
    guest.adopt("k8s", "net1", ("192.0.2.3", "2001:db8::3"))
    with Program(guest, *confined(web), *web["command"]):
        assert guest.attempt(readiness)[0] == 1
        with Program(guest, *confined(sidecar), *sidecar["command"]) as running:
            running.says("ready")
            for probe in startup, liveness, readiness:
                await_health(guest, command=probe)
            for namespace in "remote", "k8s":
                await_page(guest, namespace, POD[0])
            counters = until(lambda: re.findall(r"_to_\w+_packets_total{.*} (\d+)",
                                                guest.attempt(liveness)[1]), "the counters")
            assert [int(count) >= 3 for count in counters] == [True, True]
            assert running.kill("TERM") == 0
    guest.run("ip netns del k8s")


def test_the_image_installs_our_packages_and_the_peers_drivers():
    text = (ROOT / "app/ipoib/kubernetes/Containerfile").read_text()
    control = (ROOT / "debian/control").read_text()
    needed = {"qpmd-tools"}
    for _ in range(2):
        for name in list(needed):
            depends = re.search(f"^Package: {name}\n(?:.+\n)*?Depends: (.*)", control, re.M)[1]
            needed |= set(re.findall(r"(\S+) \(= ", depends))
    assert set(re.findall(r"(\S+)_\*\.deb", text)) == needed
    assert re.findall(r"librte-net-([a-z]+)23", text) == ["memif", "tap", "virtio"]
