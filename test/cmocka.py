"""Runs the C tests: one process for many of them, and a verdict for each."""

import dataclasses
import fnmatch
import functools
import os
import re

import pytest

from harness import BUILD, ENV, ROOT, SIM, need_guest, output_of, run, sdk_option

SOURCES = {"test-rx-ring": "unit", "test-api": "api", "test-ethdev": "ethdev", "test-ib": "ib",
           "test-sidecar": "ipoib"}
CLEAN_EXIT = "exits_with_no_violation_or_leak"


@functools.cache
def names_in(program):
    return [name for path in sorted((ROOT / "test" / SOURCES[program]).glob("*.c"))
            for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.M)]


@functools.cache
def sanitized_build():
    """A second build, by Clang with ASan and UBSan."""
    folder = BUILD / "sanitized"
    if not (folder / "build.ninja").exists():
        output_of("meson", "setup", folder, ROOT, "-Db_sanitize=address,undefined",
                  "-Db_lundef=false", "-Dbuildtype=debugoptimized", "-Doptimization=1",
                  sdk_option(), env={**ENV, "CC": "clang"})
    output_of("ninja", "-C", folder, "drivers/net/qpmd/librte_net_qpmd.so",
              *(f"test/{program}" for program in SOURCES), timeout=None)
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
    sanitized: bool = False
    destroys_fail: bool = False
    long: bool = False

    def cases(self):
        def fits(name, patterns):
            return any(fnmatch.fnmatch(name, pattern) for pattern in patterns.split())

        names = [name for name in names_in(self.program)
                 if fits(name, self.only) and not fits(name, self.but)]
        assert names, f"{self.name} selects no test"
        return [pytest.param(self, name, id=f"{self.name}-{name}",
                             marks=[pytest.mark.long] * self.long)
                for name in (*names, CLEAN_EXIT)]

    @functools.cache
    def result(self, names, full_counts):
        build = sanitized_build() if self.sanitized else BUILD
        env = {**ENV, "LD_LIBRARY_PATH": str(build / "drivers/net/qpmd"),
               "QPMD_DEVARGS": self.devargs, "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
        if self.destroys_fail:
            env["LSAN_OPTIONS"] = f"suppressions={ROOT}/test/refused-destroy.supp"
        memory = []
        if self.attach == "verbs":
            memory = ["--no-huge", "-m", 256, "--no-shconf"]
            env.update({"QPMD_LONG": "1"} if full_counts else {})
        else:
            need_guest()
        cpus = ",".join(map(str, os.sched_getaffinity(0))) if memory else "0,1"
        wire = "--link=ib" if self.program == "test-ib" else "--loopback"
        return run(SIM, "--attach", self.attach, wire, *self.sim.split(), "--",
                   build / "test" / self.program, "--lcores", f"0@({cpus})", *memory, "--no-pci",
                   "--no-telemetry", "-d", "librte_net_qpmd.so", *self.eal.split(), "--", *names,
                   env=env, timeout=3600 if full_counts else 900)

    def check(self, name, chosen, full_counts):
        """Passes, fails or skips as that test did, in a process that ran those `chosen`."""
        names = [case.values[1] for case in self.cases()[:-1]]
        result = self.result(tuple(n for n in names if n in chosen) or tuple(names), full_counts)
        if name == CLEAN_EXIT:
            assert result.returncode == 0, result.stdout[-6000:]
            return
        told = re.search(rf"\[ RUN +\] {name}\n(.*?)\[ +(OK|FAILED|SKIPPED) +\] {name}\n",
                         result.stdout, re.S)
        assert told, f"the program ended before this test did:\n{result.stdout[-3000:]}"
        if told[2] == "SKIPPED":
            pytest.skip("the port does not advertise this here")
        assert told[2] == "OK", told[1]
