"""The programs that talk across the sidecar, in the guest. Each echo begins with its server's name.

talk.py echo NAME PORT [GROUP INTERFACE]...
talk.py echo_at NAME HOST,... PORT,...
talk.py chat tcp|udp HOST PORT
talk.py ask HOST PORT SIZE FLOWS ROUNDS [INTERFACE]
talk.py sweep INTERFACE HOST,... PORT,... SIZE,...
talk.py upload HOST PORT SIZE
talk.py connect HOST,... PORT
talk.py squat NAME...
talk.py notified PATH
talk.py scan PREFIX FIRST COUNT
"""

import contextlib
import errno
import select
import socket
import struct
import sys
import threading
import time

TIMEOUT = 60
DISCARD_PORT = 9
IP_MTU_DISCOVER, NEVER_SET_DF = 10, 0


def family(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def join(server, group, interface):
    address, index = socket.inet_pton(family(group), group), socket.if_nametoindex(interface)
    if ":" in group:
        server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP,
                          address + struct.pack("i", index))
    else:
        server.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                          address + struct.pack("4xi", index))


def echo(name, port, *groups):
    def serve_stream(stream):
        with contextlib.suppress(OSError):
            while data := stream.recv(1 << 16):
                stream.sendall(tag + data)

    def accept():
        while True:
            threading.Thread(target=serve_stream, args=listener.accept()[:1]).start()

    tag = f"{name} ".encode()
    listener = socket.create_server(("", int(port)), family=socket.AF_INET6, dualstack_ipv6=True)
    threading.Thread(target=accept).start()
    server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    server.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, NEVER_SET_DF)
    server.bind(("", int(port)))
    for group, interface in zip(groups[::2], groups[1::2]):
        join(server, group, interface)
    print(f"{name} listens", flush=True)
    while True:
        data, sender = server.recvfrom(1 << 16)
        with contextlib.suppress(OSError):
            server.sendto(tag + data, sender)


def echo_at(name, hosts, ports):
    servers = []
    for host in hosts.split(","):
        for port in ports.split(","):
            servers.append(socket.socket(family(host), socket.SOCK_DGRAM))
            servers[-1].setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, NEVER_SET_DF)
            servers[-1].bind((host, int(port)))
    print(f"{name} listens", flush=True)
    while True:
        for server in select.select(servers, [], [])[0]:
            data, sender = server.recvfrom(1 << 16)
            server.sendto(f"{name} ".encode() + data, sender)


def chat(protocol, host, port):
    """Never repeats a message, so one loss ends it. It acknowledges each line of its input."""
    kind = socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM
    peer = socket.socket(family(host), kind)
    peer.settimeout(TIMEOUT)
    peer.connect((host, int(port)))
    while True:
        asked = select.select([sys.stdin], [], [], 0.02)[0]
        peer.send(message := str(time.time()).encode())
        name, answer = peer.recv(100).split()
        assert answer == message
        if asked:
            print(f"{input()}: {name.decode()} answers", flush=True)


def ask(host, port, size, flows, rounds, interface=None):
    """Each flow sends its rounds back to back, and must get them back in order."""
    names = set()
    for _ in range(int(flows)):
        peer = socket.socket(family(host), socket.SOCK_DGRAM)
        peer.settimeout(TIMEOUT)
        peer.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, NEVER_SET_DF)
        if interface:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
        messages = [f" {serial}".ljust(int(size), "x").encode() for serial in range(int(rounds))]
        for message in messages:
            peer.sendto(message, (host, int(port)))
        for message in messages:
            name, _, answer = peer.recv(1 << 16).rpartition(b" ")
            assert b" " + answer == message, (answer[:9], message[:9])
            names.add(name.decode().strip() or "mirror")
    print("answered by", *sorted(names))


def sweep(interface, hosts, ports, sizes):
    """Sends each size once, from an ordinary socket. A second answer or an ICMP error ends it."""
    names = set()
    for host in hosts.split(","):
        for port in map(int, ports.split(",")):
            peer = socket.socket(family(host), socket.SOCK_DGRAM)
            peer.settimeout(TIMEOUT)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
            if not host.startswith(("239.", "ff")):
                peer.connect((host, port))
            for size in *map(int, sizes.split(",")), 1:
                message = (bytes(range(33, 256)) * 300)[:size]
                peer.sendto(message, (host, port))
                name, _, answer = peer.recv(1 << 16).rpartition(b" ")
                assert answer == message, (host, port, size, name, len(answer))
                names.add(name.decode() or "mirror")
    print("answered by", *sorted(names))


def upload(host, port, size):
    """Sends in one call, so that the kernel merges segments. Each byte must come back."""
    peer = socket.create_connection((host, int(port)), TIMEOUT)
    threading.Thread(target=peer.sendall, args=[b"#" * int(size)], daemon=True).start()
    left = int(size)
    while left:
        answer = peer.recv(1 << 16)
        assert answer
        left -= answer.count(b"#")


def connect(hosts, port):
    """Takes every source port that the kernel will give."""
    ports = set()
    for host in hosts.split(","):
        for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
            with contextlib.ExitStack() as peers:
                while True:
                    peer = peers.enter_context(socket.socket(family(host), kind))
                    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    peer.setblocking(False)
                    if peer.connect_ex((host, int(port))) not in (0, errno.EINPROGRESS):
                        break
                    name = "tcp" if kind == socket.SOCK_STREAM else "udp"
                    ports.add(f"{name}:{peer.getsockname()[1]}")
    print("connected from", *sorted(ports))


def squat(*names):
    """Listens on abstract sockets, and answers as a sidecar would."""
    listeners = [socket.socket(socket.AF_UNIX) for _ in names]
    for listener, name in zip(listeners, names):
        listener.bind(f"\0{name}")
        listener.listen()
    print("squatter listens", flush=True)
    while True:
        for listener in select.select(listeners, [], [])[0]:
            with listener.accept()[0] as client, contextlib.suppress(OSError):
                client.recv(1000)
                client.sendall(b'{"claims": ["forged"]}')


def notified(path):
    """Prints what a service tells systemd. Its watchdog would fill the console."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(path)
    print("systemd listens", flush=True)
    feeds = 0
    while message := listener.recv(4096).decode():
        feeds += message == "WATCHDOG=1"
        if message != "WATCHDOG=1" or feeds <= 2:
            print(f"{message}\n", end="", flush=True)


def scan(prefix, first, count):
    peer = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for host in range(int(first), int(first) + int(count)):
        peer.sendto(b"?", (f"{prefix}.{host >> 8}.{host & 255}", DISCARD_PORT))


if __name__ == "__main__":
    commands = echo, echo_at, chat, ask, sweep, upload, connect, squat, notified, scan
    {command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])
