"""A guest with ib0, a remote host on ib1, and a sidecar between ib0 and its peer."""

import base64
import contextlib
import json
import re
import shlex
from pathlib import Path

from harness import BUILD, Machine, Program, until

IPOIB = BUILD / "app/ipoib/qpmd-ipoib"
TALK = "/usr/bin/python3", "-S", Path(__file__).with_name("talk.py")
OWN = "192.0.2.1", "2001:db8::1"
REMOTE = "192.0.2.2", "2001:db8::2"
POD = "192.0.2.7", "2001:db8::7"
GROUPS = "239.1.2.3", "ff05::1:2:3"
TAP = "net_tap0,iface=pod0"
VIRTIO = "virtio_user0,path=/dev/vhost-net,iface=pod0,queue_size=1024"
UNIT = "setpriv", "--bounding-set=-all,+net_raw,+ipc_lock,+net_admin"


def inside(namespace, *command):
    return ("ip", "netns", "exec", namespace, *command) if namespace else command


def claims(*names):
    return [word for name in names for word in ("--claim", name)]


class Fabric(Machine):
    def __init__(self, folder, *options, ports=2, profile="cx5", link="ib", capture=True):
        super().__init__(folder, "--link", link, "--ports", ports, *options, attach="vm",
                         profile=profile, capture=capture)
        self.run("modprobe -a tun vhost_net veth dummy && ip link set lo up")
        self.configure(None, "ib0", OWN)
        self.adopt("remote", "ib1", REMOTE)
        self.await_ping("remote", OWN[0])

    def configure(self, namespace, interface, addresses):
        self.run(inside(namespace, "sh", "-ec", f"""
            echo 0 > /proc/sys/net/ipv6/conf/{interface}/disable_ipv6
            echo 0 > /proc/sys/net/ipv6/conf/{interface}/accept_dad
            echo 1 > /proc/sys/net/ipv6/conf/{interface}/keep_addr_on_down
            ip link set {interface} up
            ip addr add {addresses[0]}/24 dev {interface}
            ip addr add {addresses[1]}/64 dev {interface} nodad"""))

    def adopt(self, namespace, interface, addresses, source=None):
        """Moves an interface to a new namespace."""
        self.run(f"ip netns add {namespace} && ip -n {namespace} link set lo up")
        self.run(inside(source, "ip", "link", "set", interface, "netns", namespace))
        self.configure(namespace, interface, addresses)

    @contextlib.contextmanager
    def pod(self, addresses=POD, interface="pod0", source=None):
        self.adopt("pod", interface, addresses, source)
        try:
            yield
        finally:
            self.run("ip netns del pod")

    def await_ping(self, namespace, address):
        ping = inside(namespace, "ping", "-c1", "-W2", address)
        until(lambda: self.attempt(ping)[0] == 0, f"{address} to answer")

    def echo(self, namespace, port, *groups):
        name = namespace or "kernel"
        server = Program(self, *inside(namespace, *TALK, "echo", name, port, *groups))
        server.says(f"{name} listens")
        return server

    def echo_at(self, namespace, addresses, ports):
        """Answers UDP from the address that was asked."""
        name = namespace or "kernel"
        lists = (",".join(map(str, values)) for values in (addresses, ports))
        server = Program(self, *inside(namespace, *TALK, "echo_at", name, *lists))
        server.says(f"{name} listens")
        return server

    def ask(self, address, port, size=100, flows=1, rounds=1, via=(), namespace="remote"):
        """Who answers UDP to there."""
        output = self.run(inside(namespace, *TALK, "ask", address, port, size, flows, rounds, *via))
        return re.search("answered by (.*)", output)[1]

    def sweep(self, addresses, ports, sizes, namespace="remote", interface="ib1"):
        """Who answers one datagram of each size, to each address and port."""
        lists = (",".join(map(str, values)) for values in (addresses, ports, sizes))
        output = self.run(inside(namespace, *TALK, "sweep", interface, *lists))
        return re.search("answered by (.*)", output)[1]

    def follow_advice(self, *arguments, namespace=None):
        """Runs the commands that `check` prints."""
        output = self.run(inside(namespace, IPOIB, "check", *arguments))
        self.run(inside(namespace, "sh", "-ec", output.partition("\n\n")[2]))
        return output


class Gateway(Fabric):
    """It also has eth2, whose cable leads to the host "lan"."""

    LAN = "198.51.100.7", "2001:db8:1::7"
    NEXT_HOPS = "198.51.100.1", "2001:db8:1::1"
    NETWORKS = "198.51.100.0/24", "2001:db8:1::/64"

    def __init__(self, folder):
        super().__init__(folder, ports=4, link="ib,ib,eth,eth", capture=False)
        self.adopt("lan", "eth3", self.LAN)
        for network, hop, own in zip(self.NETWORKS, self.NEXT_HOPS, OWN):
            self.run(f"ip -n lan route add default via {hop} && "
                     f"ip -n remote route add {network} via {own}")

    def gateway(self, *options):
        return Sidecar(self, "ib0", *claims(*self.NETWORKS), "--peer=net_qpmd0,dev=eth2",
                       *(f"--gateway={hop}" for hop in self.NEXT_HOPS), *options)


class Chat(Program):
    """A conversation from the remote host that must never lose a message."""

    def __init__(self, machine, protocol, address, port, namespace="remote"):
        super().__init__(machine, *inside(namespace, *TALK, "chat", protocol, address, port))

    def partner(self):
        question = f"question{next(self.machine.serial)}"
        self.type(question)
        return self.says(rf"{question}: (\w+) answers")[1]


class Sidecar(Program):
    """Leaving the `with` block asserts that SIGTERM ends it cleanly."""

    def __init__(self, machine, *arguments, wrapper=()):
        self.wrapper = wrapper
        super().__init__(machine, *wrapper, IPOIB, "run", *arguments)
        self.banner = self.says(r"qpmd-ipoib: ready.*\n")[0]

    def __exit__(self, error, *_):
        if error is None and self.pid is not None:
            assert self.kill("TERM") == 0, self.output()[-4000:]
        super().__exit__()

    def __call__(self, *words):
        return self.patiently(shlex.join(map(str, [*self.wrapper, IPOIB, *words])))

    def patiently(self, command):
        """On a busy host, the sidecar may take longer to answer than `stats` waits."""
        def answered():
            status, output = self.machine.attempt(command)
            assert status == 0 or "does not answer: it is starting" in output, output
            return status == 0 and [output]

        return until(answered, "the sidecar to answer")[0]

    def answer(self, *words):
        """Goes through a file, since other programs print to the same stream."""
        command = shlex.join(map(str, [*self.wrapper, IPOIB, *words]))
        output = self.patiently(f'{command} > answer && echo "<answer $(base64 -w0 answer)>"')
        return base64.b64decode(re.search(r"<answer (.*)>\n", output)[1]).decode()

    def query(self, *words):
        return json.loads(self.answer(*words, "--json"))

    def stats(self):
        return self.query("stats", "--interval", 0.1)
