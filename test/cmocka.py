"""Runs the C tests: one process for many of them, and a verdict for each."""

import dataclasses
import fnmatch
import functools
import os
import re
import tempfile

import pytest

import forms
from harness import BUILD, ENV, ROOT, SIM, need_guest, output_of, run, sdk_option

SOURCES = {"test-backend": "backend", "test-subnet": "subnet",
           "test-rings": "unit", "test-api": "api", "test-ethdev": "ethdev", "test-ib": "ib",
           "test-sidecar": "ipoib"}
DRIVER = "drivers/net/qpmd/librte_net_qpmd.so"
CLEAN_EXIT = "exits_with_no_violation_or_leak"
STOCK_FORMS = "sends_only_what_stock_drivers_send"

# The tests that must skip, by what a run's port lacks. Any other skip fails, so a feature cannot
# vanish unnoticed. A listed test that runs fails too, so the list stays exact.
EXPECTED_SKIPS = {
    "cx4lx": "flow_drops_and_counts flow_counts_* flow_duplicates_count_* flow_matches_the_ttl"
             " flow_takes_the_o_bit* offload_crc_*",
    "eth without DevX": "flow_* filter_vlans_* offload_vlan_stripping_* offload_timestamps_*"
                        " offload_monitor_* offload_lro_*",
    "without DevX": "event_a_packet_wakes_an_armed_queue",
}


def fits(name, patterns):
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns.split())


@functools.cache
def names_in(program):
    return [name for path in sorted((ROOT / "test" / SOURCES[program]).glob("*.c"))
            for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.M)]


# Otherwise Clang needs minutes to instrument the many variants of the Tx burst.
NO_FORCED_INLINING = "-Dalways_inline=unused"


@functools.cache
def sanitized_build(sanitizers="address,undefined", programs=tuple(SOURCES)):
    """A further build, by Clang."""
    folder = BUILD / ("threaded" if sanitizers == "thread" else "sanitized")
    if not (folder / "build.ninja").exists():
        output_of("meson", "setup", folder, ROOT, f"-Db_sanitize={sanitizers}",
                  "-Db_lundef=false", "-Dbuildtype=debugoptimized", "-Doptimization=1",
                  f"-Dc_args={NO_FORCED_INLINING}", sdk_option(), env={**ENV, "CC": "clang"})
    output_of("ninja", "-C", folder, DRIVER, *(f"test/{program}" for program in programs),
              timeout=None)
    return folder


@dataclasses.dataclass(frozen=True)
class Run:
    """One process of a cmocka program. In `only` and `but`, spaces part shell patterns."""

    name: str
    program: str = "test-ethdev"
    attach: str = "verbs"
    sim: str = ""
    eal: str = ""
    devargs: str = ""
    only: str = "*"
    but: str = ""
    link: str = "eth"
    sanitized: bool = False  # by ASan and UBSan
    threaded: bool = False  # by TSan
    watched: bool = False  # free mbufs are poisoned
    destroys_fail: bool = False
    full: bool = False  # --long gives it the full counts
    tier: str = "default"

    def names(self):
        names = [name for name in names_in(self.program)
                 if fits(name, self.only) and not fits(name, self.but)]
        assert names, f"{self.name} selects no test"
        return names

    def must_skip(self, name):
        no_devx = "no-devx" in self.sim or "devx=0" in self.devargs
        applies = {"cx4lx": "cx4lx" in self.sim, "without DevX": no_devx,
                   "eth without DevX": no_devx and self.link == "eth"}
        return any(applies[port] and fits(name, tests) for port, tests in EXPECTED_SKIPS.items())

    def cases(self):
        return [pytest.param(self, name, id=f"{self.name}-{name}",
                             marks=getattr(pytest.mark, self.tier))
                for name in (*self.names(), CLEAN_EXIT, STOCK_FORMS)]

    def build(self):
        if self.threaded:
            return sanitized_build("thread", ("test-api", "test-ethdev"))
        return sanitized_build() if self.sanitized else BUILD

    def environment(self, full_counts):
        switches = {"QPMD_LONG": full_counts, "QPMD_WATCH": self.watched,
                    "QPMD_DESTROYS_FAIL": self.destroys_fail}
        leaks = f"suppressions={ROOT}/test/refused-destroy.supp" * self.destroys_fail
        return {**ENV, **{name: "1" for name, on in switches.items() if on},
                "LD_LIBRARY_PATH": str((self.build() / DRIVER).parent),
                "QPMD_DEVARGS": self.devargs + ",claim=all" * (self.link == "ib"),
                "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", "LSAN_OPTIONS": leaks,
                "TSAN_OPTIONS": f"suppressions={ROOT}/test/tsan.supp"}

    def start(self, names, env, timeout):
        memory = ["--no-huge", "-m", 256, "--no-shconf"] * (self.attach == "verbs")
        if not memory:
            need_guest(*self.sim.split())
        cpus = ",".join(map(str, os.sched_getaffinity(0))) if memory else "0,1"
        wire = ["--link=ib"] if self.program == "test-ib" else ["--loopback", f"--link={self.link}"]
        with tempfile.NamedTemporaryFile("r") as record:
            result = run(SIM, "--attach", self.attach, *wire, *self.sim.split(), "--record",
                         record.name, "--", self.build() / "test" / self.program, "--lcores",
                         f"0@({cpus})", *memory, "--no-pci", "--no-telemetry", "-d",
                         "librte_net_qpmd.so", *self.eal.split(), "--", *names, env=env,
                         timeout=timeout)
            result.forms = forms.sent_by_qpmd(record.read(), self.attach)
        return result

    @functools.cache
    def result(self, names, full_counts):
        return self.start(names, self.environment(full_counts), 3600 if full_counts else 900)

    def check_forms(self, sent, ran_all):
        unknown, used = forms.verdict(sent)
        assert not unknown, f"no stock driver sends this (see doc/contributing.md): {unknown}"
        needed = {allowance for allowance in forms.ALLOWANCES if allowance.run == self.name}
        assert not ran_all or needed <= used, f"take {needed - used} out of ALLOWANCES"

    def check(self, name, chosen, long):
        """Passes, fails or skips as that test did, in a process that ran those `chosen`."""
        names = [name for name in self.names() if name in chosen] or self.names()
        result = self.result(tuple(names), long and self.full)
        if name == CLEAN_EXIT:
            assert result.returncode == 0, result.stdout[-6000:]
            return
        if name == STOCK_FORMS:
            self.check_forms(result.forms, names == self.names())
            return
        told = re.search(rf"\[ RUN +\] {name}\n(.*?)\[ +(OK|FAILED|SKIPPED) +\] {name}\n",
                         result.stdout, re.S)
        assert told, f"the program ended before this test did:\n{result.stdout[-3000:]}"
        assert told[2] != "FAILED", told[1]
        if told[2] == "SKIPPED":
            assert self.must_skip(name), "it skipped, but EXPECTED_SKIPS says the port has this"
            pytest.skip("the port does not advertise this here")
        assert not self.must_skip(name), "it ran, so take it out of EXPECTED_SKIPS"
