"""Runs programs beside modelled NICs, the same way through every attachment."""

import contextlib
import functools
import itertools
import json
import os
import re
import select
import shlex
import signal
import subprocess
import time
import typing
from pathlib import Path

import pytest

import frames

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("QPMD_BUILD", ROOT / "build")).resolve()
SIM = BUILD / "app/sim/qpmd-sim"
PCI = ("0000:00:10.0", "0000:00:11.0")
SUBFUNCTION = "mlx5_core.sf.2"
TIMEOUT = int(os.environ.get("QPMD_TIMEOUT", 120))  # seconds; only a hang takes this long
guests_allowed = True

# The driver is loaded by name: EAL refuses a path below a world-writable folder.
ENV = {
    **os.environ,
    "LD_LIBRARY_PATH": str(BUILD / "drivers/net/qpmd"),
    "PATH": f"{SIM.parent}:{os.environ['PATH']}:/usr/sbin:/sbin",
}


def run(*command, **options):
    """Runs a program to its end; both of its streams are in the result's stdout."""
    options = {"env": ENV, "timeout": TIMEOUT, **options}
    return subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", **options)


def output_of(*command, **options):
    """What a program printed, which must succeed."""
    result = run(*command, **options)
    assert result.returncode == 0, f"ended with {result.returncode}:\n{result.stdout[-8000:]}"
    return result.stdout


DPDK = tuple(map(int, output_of("pkg-config", "--modversion", "libdpdk").split(".")[:2]))
# From 25.11 on, net_mlx5 by default puts its Tx rings in memory that only DevX can register.
STOCK_WITHOUT_DEVX = "dv_flow_en=0" + ",txq_mem_algn=0" * (DPDK >= (25, 11))


def sources(*patterns):
    folders = "app", "common", "compat", "drivers", "examples", "include", "lib", "scripts", "test"
    found = sorted(path for folder in folders for pattern in patterns
                   for path in (ROOT / folder).rglob(pattern))
    assert found
    return found


def sdk_option():
    """For a further build, so that it takes DPDK's driver headers from where this one did."""
    options = json.loads(output_of("meson", "introspect", "--buildoptions", BUILD))
    named = next(option["value"] for option in options if option["name"] == "dpdk_sdk")
    fetched = BUILD / "drivers/net/qpmd/sdk"
    return f"-Ddpdk_sdk={named or (fetched if fetched.exists() else '')}"


def complaints(output):
    """The lines that the driver logged, apart from its burst modes."""
    return re.findall(r"net_qpmd(?:\d+|: \S+): (?![RT]x burst mode|opened by)(.*)", output)


def leave_out(reason):
    """Skips a test that this host cannot run, except in CI, which must run them all."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"LEFT OUT: {reason}")


@functools.cache
def prepare_guest(*kernel):
    return run(SIM, "prepare", *kernel, timeout=None)


def need_guest(*options):
    """Takes qpmd-sim's options, of which --kernel matters."""
    if not guests_allowed:
        pytest.skip("--quick starts no guest")
    result = prepare_guest(*(name for option, name in zip(options, options[1:])
                             if option == "--kernel"))
    if result.returncode:
        leave_out(result.stdout.strip())


def until(condition, what):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Machine:
    """A shell under qpmd-sim. Leaving the `with` block asserts a run free of violations."""

    def __init__(self, folder, *options, attach="verbs", profile="cx5", capture=True):
        if attach != "verbs":
            need_guest(*options)
        self.folder, self.attach, self.profile = Path(folder), attach, profile
        self.device = SUBFUNCTION if "sf" in options else PCI[0]
        self.serial = itertools.count()
        self.tx_pcap = self.new_path("tx.pcap")
        self.report_file = self.new_path("report.json")
        self.sent_before = 0
        self.log = self.unread = ""
        self.process = subprocess.Popen(
            [SIM, "--attach", attach, "--profile", profile, *["--tx-pcap", self.tx_pcap] * capture,
             "--report", self.report_file, *map(str, options), "--", "bash", "--norc"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env=ENV, cwd=self.folder, start_new_session=True, bufsize=0)
        self.run('export RUNTIME_DIRECTORY=$(mktemp -d); trap \'rm -rf "$RUNTIME_DIRECTORY"\' EXIT')

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        try:
            if error is None:
                status = self.finish()
                assert status == 0, f"qpmd-sim ended with {status}:\n{self.log[-4000:]}"
        finally:
            if self.process.poll() is None:
                self.kill()
                print(self.log[-8000:])

    def kill(self):
        """Gives qpmd-sim a moment to reap its children, which a container's init may not."""
        self.process.send_signal(signal.SIGHUP)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def finish(self):
        """Ends the shell and returns qpmd-sim's exit status."""
        rest, _ = self.process.communicate(b"exit 0\n", timeout=TIMEOUT)
        self.log += rest.decode(errors="replace")
        return self.process.returncode

    def new_path(self, name):
        return self.folder / f"{id(self):x}-{next(self.serial)}-{name}"

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def await_match(self, search):
        """Reads output until search() returns a match."""
        deadline = time.monotonic() + TIMEOUT
        while not (match := search()):
            wait = max(0, deadline - time.monotonic())
            ready = wait and select.select([self.process.stdout], [], [], wait)[0]
            data = self.process.stdout.read(1 << 16) if ready else b""
            assert data, f"the expected output did not follow:\n{self.log[-4000:]}"
            text = data.decode(errors="replace").replace("\r", "")
            self.unread += text
            self.log += text
        return match

    def expect(self, pattern):
        """Consumes output up to the first match; returns the text before it, and the match."""
        match = self.await_match(lambda: re.search(pattern, self.unread))
        before, self.unread = self.unread[:match.start()], self.unread[match.end():]
        return before, match

    def attempt(self, command):
        """Runs a shell line or an argument list; returns its exit status and output."""
        if not isinstance(command, str):
            command = shlex.join(map(str, command))
        self.send(f'{{ {command}\n}} </dev/null; echo "<status $?>"')
        output, match = self.expect(r"<status (\d+)>\n")
        return int(match[1]), output

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, f"{command} ended with {status}:\n{output}"
        return output

    def ctl(self, *words):
        return self.run([SIM, "ctl", *words])

    def report(self):
        output = self.ctl("report")
        return json.JSONDecoder().raw_decode(output, output.index("{"))[0]

    def counter(self, name, nic=0):
        return self.report()["nics"][nic]["counters"][name]

    def replay(self, packets):
        """Puts frames on the wire; returns the output so far once the NIC has dealt with all."""
        path = self.new_path("rx.pcap")
        frames.write(path, packets)
        return self.ctl("replay", path) + self.ctl("wait")

    def sent(self, count):
        """Waits for at least `count` frames to leave; returns all that left since the last call."""
        def fresh():
            return frames.read(self.tx_pcap)[self.sent_before:]

        until(lambda: len(fresh()) >= count, f"{count} frames to leave")
        packets = fresh()
        self.sent_before += len(packets)
        return packets

    def eal(self, driver="qpmd", devargs="", lcores="0,1", megabytes=256):
        """EAL options that open the first NIC with qpmd or stock net_mlx5, or (None) no port."""
        devargs = devargs and f",{devargs}"
        on_host = self.attach == "verbs"
        cpus = ",".join(map(str, os.sched_getaffinity(0) if on_host else (0, 1)))
        memory = ["--no-huge", "-m", str(megabytes), "--no-shconf"] * on_host
        load = ["-d", "librte_net_qpmd.so", "--no-pci"]
        port = {"mlx5": ["-a", self.device + devargs], None: load,
                "qpmd": [*load, "--vdev", f"net_qpmd0,dev={self.device}{devargs}"]}[driver]
        return ["--lcores", f"({lcores})@({cpus})", "--iova-mode=va", *memory, *port]

    def secondary_eal(self):
        """Its lcores differ from the primary's, so that they share no mempool cache."""
        return [*self.eal(None, lcores="2,3"), "--proc-type=secondary"]


class Program:
    """A program in the background of a Machine. Leaving the `with` block ends it."""

    def __init__(self, machine, *command):
        self.machine = machine
        self.name = f"program{next(machine.serial)}"
        self.start = len(machine.log)
        self.end = rf"<{self.name} (\d+)>\n"
        line = shlex.join(["stdbuf", "-oL", *map(str, command)])
        machine.send(f"exec {{{self.name}}}> >({line} <&0 & "
                     f'echo "<pid $!>"; wait $!; echo "<{self.name} $?>")')
        self.pid = int(machine.expect(r"<pid (\d+)>\n")[1][1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.pid is not None:
            self.kill()

    def output(self):
        """All that the machine has printed since the program started."""
        return self.machine.log[self.start:]

    def says(self, pattern):
        """Waits for output that matches, and returns the match."""
        self.machine.await_match(lambda: re.search(f"{pattern}|{self.end}", self.output()))
        match = re.search(pattern, self.output())
        assert match, f"it ended without saying {pattern!r}:\n{self.output()[-4000:]}"
        return match

    def ended(self):
        """Waits for the end, and returns the exit status."""
        status = int(self.says(self.end)[1])
        self.machine.run(f"exec {{{self.name}}}>&-")
        self.pid = None
        return status

    def kill(self, name="KILL"):
        self.machine.send(f"kill -{name} {self.pid}")
        return self.ended()

    def type(self, line):
        self.machine.send(f"echo {shlex.quote(line)} >&${self.name}")


class Mbuf(typing.NamedTuple):
    """A received packet, as testpmd's verbose mode shows it."""

    src: str
    queue: int
    length: int
    segments: int
    hash: int | None
    mark: int | None
    vlan: int | None
    types: frozenset
    flags: frozenset

    @classmethod
    def parse(cls, text):
        def number(label):
            match = re.search(rf" {label}=(\w+)", text)
            return match and int(match[1], 0)

        types = re.search(r"hw ptype: ([\w ]*)", text)
        return cls(re.match(r"src=(\S+)", text)[1].lower(), number("Receive queue"),
                   number("length"), number("nb_segs"), number("RSS hash"), number("matched ID"),
                   number("VLAN tci"), frozenset(types[1].split() if types else ()),
                   frozenset(re.findall(r"RTE_MBUF_F_RX_(\w+)", text)))


class Testpmd(Program):
    """Debian's dpdk-testpmd at its prompt, on a Machine."""

    __test__ = False

    def __init__(self, machine, *options, driver="qpmd", devargs="", eal=None, env=()):
        super().__init__(machine, "env", *env, "dpdk-testpmd",
                         *(eal or machine.eal(driver, devargs)), "--",
                         "-i", "--no-flush-rx", "--total-num-mbufs=16384", "--port-topology=loop",
                         *options)
        self.banner = self.prompt()

    def __exit__(self, error, *_):
        if error is None and self.pid is not None:
            self.type("quit")
            status = self.ended()
            assert status == 0, f"testpmd ended with {status}:\n{self.machine.log[-4000:]}"
        super().__exit__()

    def prompt(self):
        output, match = self.machine.expect(f"testpmd> |{self.end}")
        if match[0] != "testpmd> ":
            self.pid = None
            raise AssertionError(f"testpmd ended early:\n{output}")
        return output

    def __call__(self, *lines):
        """Types each line and returns what testpmd answered."""
        output = ""
        for line in lines:
            self.type(line)
            output += self.prompt()
        assert not re.search("Command not found|Bad arguments", output), output
        return output

    def stats(self, port=0):
        """`show port stats` as a dictionary, such as {"RX-packets": 2, ...}."""
        output = self(f"show port stats {port}")
        return {name: int(n) for name, n in re.findall(r"([RT]X-\w+): +(\d+)", output)}

    def take(self, packets):
        """Replays frames, and waits until the forwarding loop has all that the NIC delivered."""
        before = self.stats()["RX-packets"] - self.machine.counter("rx_packets")
        self.machine.replay(packets)
        wanted = before + self.machine.counter("rx_packets")
        until(lambda: self.stats()["RX-packets"] >= wanted, "testpmd to poll")

    def receive(self, packets, mode="rxonly"):
        """Replays frames, and returns the Mbuf of each that arrived."""
        start = len(self.machine.log)
        self(f"set fwd {mode}", "set verbose 1", "start")
        # Nothing is typed meanwhile: its echo would land inside the lines that describe packets.
        before = self.machine.counter("rx_packets")
        self.machine.replay(packets)
        count = self.machine.counter("rx_packets") - before
        self.machine.await_match(lambda: self.machine.log.count("ol_flags:", start) >= count)
        self("stop", "set verbose 0")
        # The shell's own lines may come between a packet's two.
        described = re.findall(r"(src=.*\n)(?:.*\n)*?( +ol_flags:.*)", self.machine.log[start:])
        return [Mbuf.parse("".join(lines)) for lines in described]
