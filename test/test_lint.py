"""The linters."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, ROOT, leave_out, output_of, run, sources

GCC_ONLY = r" -(fno-tree-loop\S+|m\w+-max=\S+|mno-stv|Wno-format-truncation)"
# The static analyzer gives up on a function after this many steps. Its own limit is 225,000.
SHORTER_ANALYSIS = "-Xclang -analyzer-config -Xclang max-nodes=50000"


def need_llvm_14(tool):
    """Each release has verdicts of its own, and no one text satisfies them all."""
    if "version 14." not in output_of(tool, "--version"):
        leave_out("the C is checked with clang-format and clang-tidy 14, as on Debian 12")


def test_c_is_formatted():
    need_llvm_14("clang-format")
    output_of("clang-format", "--dry-run", "--Werror", *sources("*.c", "*.h"))


def commands_for_clang():
    """One for each set of macros that a file is built with. cmocka's only silences warnings."""
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        entry["command"] = re.sub(GCC_ONLY, "", entry["command"])
        macros = frozenset(re.findall(r" '?-D(?!CMOCKA_)(\S+)", entry["command"]))
        commands.setdefault((entry["file"], macros), entry)
    return list(commands.values())


def test_clang_tidy_finds_nothing(tmp_path, pytestconfig):
    need_llvm_14("clang-tidy")
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands_for_clang()))
    command = ["clang-tidy", "--quiet", "-p", tmp_path]
    if not pytestconfig.getoption("--long"):
        command += (f"--extra-arg={word}" for word in SHORTER_ANALYSIS.split())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda path: run(*command, path), sources("*.c")))
    findings = "".join(result.stdout for result in results if result.returncode)
    if findings:
        pytest.fail(findings, pytrace=False)


def test_shellcheck_finds_nothing():
    output_of("shellcheck", ROOT / ".ci/run", *sources("*.sh"))


def test_flake8_finds_nothing():
    output_of("flake8", *sources("*.py"), cwd=ROOT)


def test_python_outside_the_tests_is_typed():
    output_of("mypy", "--strict", "--cache-dir", BUILD / "mypy",
              *(path for path in sources("*.py") if ROOT / "test" not in path.parents))
