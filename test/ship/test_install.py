"""What an install holds, and each way that another project can build with it."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ENV, ROOT, SIM, output_of, run, sdk_option
from manual import commands_under

CONSUMER = ROOT / "test/ship/consumer"
HEADERS = sorted(path.relative_to(ROOT / "include") for path in (ROOT / "include").rglob("*.h"))
CPUS = ",".join(map(str, os.sched_getaffinity(0)))
EAL = ("--lcores", f"(0,1)@({CPUS})", "--no-huge", "-m", 64, "--no-pci", "--no-shconf",
       "--no-telemetry")
PORT = "--vdev", "net_qpmd0,dev=mlx5_0"
BUILD_SHARED, BUILD_STATIC = commands_under("doc/api.md", "Building with it")


class Install:
    def __init__(self, root):
        output_of("meson", "install", "--no-rebuild", "--destdir", root, "-C", BUILD)
        self.root = root
        self.lib = self.find("libqpmd.so").parent
        self.prefix = self.find("qpmd.h").parent.parent
        self.env = {**ENV, "LD_LIBRARY_PATH": self.lib, "PKG_CONFIG_PATH": self.lib / "pkgconfig"}
        package = self.find("qpmd.pc")
        package.write_text(re.sub("^prefix=.*", f"prefix={self.prefix}", package.read_text()))

    def find(self, name):
        return next(self.root.rglob(name))

    def flags(self, *options):
        return shlex.split(output_of("pkg-config", *options, "qpmd", env=self.env))


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    return Install(tmp_path_factory.mktemp("install"))


@pytest.fixture(scope="module")
def version():
    return json.loads(output_of("meson", "introspect", "--projectinfo", BUILD))["version"]


def declarations():
    """Each public function's name, and the line above it."""
    text = "".join((ROOT / "include" / header).read_text() for header in HEADERS)
    found = re.findall(r"^(?=(.*)\n(?!typedef|static)\w[^(\n]*\b(\w*qpmd_\w+)\()", text, re.M)
    return {name: above for above, name in found}


def exports(*options):
    listing = output_of("nm", "--defined-only", "--extern-only", *options)
    return set(re.findall(r"^\w+ [^A] (\w+)", listing, re.M))


def assert_opens_a_port(program, env):
    assert "port 0 is mlx5_0" in output_of(SIM, "--", program, *EAL, *PORT, env=env)


def needed_by(program):
    return " ".join(re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", program)))


def test_the_libraries_export_what_the_headers_declare_and_no_more(install):
    for name, start in ("libqpmd", "qpmd_"), ("librte_net_qpmd", "rte_pmd_qpmd_"):
        declared = {function for function in declarations() if function.startswith(start)}
        assert declared
        assert exports("--dynamic", install.lib / f"{name}.so") == declared
        assert exports(install.lib / f"{name}.a") == declared


def test_the_reference_has_every_function(tmp_path):
    assert [name for name, above in declarations().items() if not above.endswith("*/")] == []
    (tmp_path / "include").symlink_to(ROOT / "include")
    (tmp_path / "doc").symlink_to(ROOT / "doc")
    output_of("sh", "-c", *commands_under("doc/api.md", "Reference"), cwd=tmp_path)
    pages = "".join(path.read_text() for path in tmp_path.glob("build-api/globals_func*.html"))
    assert [name for name in declarations() if f"{name}()" not in pages] == []


def test_debian_names_this_version_and_soname(install, version):
    soname = re.search(r"SONAME +libqpmd\.so\.(\S+)",
                       output_of("objdump", "-p", install.lib / "libqpmd.so"))[1]
    assert f"Package: libqpmd{soname}\n" in (ROOT / "debian/control").read_text()
    assert (ROOT / "debian/changelog").read_text().startswith(f"qpmd ({version}) ")


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c11", "clang -xc -std=c11",
                                      "g++ -xc++ -std=c++11", "clang++ -xc++ -std=c++20"])
def test_each_header_compiles_alone(install, compiler):
    # Warnings in DPDK's headers are not qpmd's, and those headers need POSIX's names.
    flags = [re.sub("^-I(?=.*dpdk)", "-isystem", flag) for flag in install.flags("--cflags")]
    output_of(*compiler.split(), "-D_DEFAULT_SOURCE", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
              "-fsyntax-only", *flags, *(install.prefix / "include" / name for name in HEADERS))


def test_a_cxx_program_links(install, tmp_path):
    output_of("g++", "-xc++", CONSUMER / "port.c", "-o", tmp_path / "port", "-lrte_net_qpmd",
              *install.flags("--cflags", "--libs"))
    assert_opens_a_port(tmp_path / "port", install.env)


def test_an_example_builds_as_the_manual_says(install, tmp_path):
    shutil.copy(ROOT / "examples/raw_packet.c", tmp_path / "app.c")
    output_of("sh", "-c", BUILD_SHARED, cwd=tmp_path, env=install.env)
    output_of(SIM, "--", tmp_path / "app", *EAL, "--", "mlx5_0", 0.1, env=install.env)


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.c")))
def test_an_example_builds_alone_and_has_a_command_for_the_simulator(install, name, tmp_path):
    """The command in its head comment must be in the manual, where test_commands.py runs it."""
    source = Path(shutil.copy(ROOT / "examples" / name, tmp_path)).read_text()
    build, command = re.findall(r"^ \* {5}(.*)", source, re.M)
    output_of("sh", "-c", f"{build} -Werror", cwd=tmp_path, env=install.env)
    assert (tmp_path / re.search(r" \./(\S+)", command)[1]).exists()
    manual = "".join(page.read_text() for page in (ROOT / "doc").glob("*.md"))
    assert f"\nbuild/app/sim/{command.replace(' ./', ' build/examples/')}\n" in manual


def test_a_program_links_with_qpmd_and_dpdk_both_static(install, tmp_path):
    shutil.copy(CONSUMER / "port.c", tmp_path / "app.c")
    output_of("sh", "-c", BUILD_STATIC, cwd=tmp_path, env=install.env)
    assert not re.search("qpmd|librte", needed_by(tmp_path / "app"))
    assert_opens_a_port(tmp_path / "app", ENV)


@pytest.mark.long
def test_a_program_that_bundles_dpdk_gets_qpmd_from_its_link_command_alone(tmp_path):
    """Debian's static libraries stand for the program's own DPDK, and include net_mlx5."""
    setup, build = commands_under("doc/install.md", "A program that bundles DPDK")
    options = re.search(r"^-Wl,.*", (ROOT / "doc/install.md").read_text(), re.M)[0]
    shutil.copytree(ROOT, tmp_path, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("build*", ".git"))
    output_of("sh", "-ec", f"""
        {setup} {shlex.quote(sdk_option())}
        {build}
        cc test/ship/consumer/port.c -Iinclude -o port {options} \\
            $(pkg-config --static --cflags --libs libdpdk)""", cwd=tmp_path, timeout=None,
              env={**ENV, "DPDK": "/usr", "QPMD": "build-static/packaging"})
    assert not re.search("qpmd|librte", needed_by(tmp_path / "port"))
    command = SIM, "--", tmp_path / "port", *(word for word in EAL if word != "--no-pci")
    assert "port 0 is mlx5_0" in output_of(*command, env={**ENV, "QPMD_DEVICES": "all"})
    unselected = run(*command)
    assert unselected.returncode == 1 and "mlx5_net: " in unselected.stdout


@pytest.mark.long
def test_a_meson_project_takes_it_as_a_subproject(tmp_path):
    shutil.copytree(CONSUMER, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT, tmp_path / "subprojects/qpmd",
                    ignore=shutil.ignore_patterns("build*", ".git"))
    output_of("meson", "setup", "--force-fallback-for=qpmd", "-Ddebug=false",
              sdk_option().replace("-D", "-Dqpmd:", 1), "build", cwd=tmp_path)
    output_of("ninja", "-C", tmp_path / "build", timeout=None)
    for kind in "shared", "static":
        assert ("qpmd" in needed_by(tmp_path / "build" / kind)) == (kind == "shared")
        assert_opens_a_port(tmp_path / "build" / kind, {"PATH": ENV["PATH"]})


def test_the_driver_is_linked_into_the_folder_that_eal_loads(install):
    folder = next(Path("/usr/lib").glob("*/dpdk/pmds-*"))
    target = (install.root / folder.relative_to("/") / "librte_net_qpmd.so").readlink()
    assert (install.root / target.relative_to("/")).samefile(install.lib / "librte_net_qpmd.so")


def test_each_program_has_help_a_version_and_a_manual_page(install, version):
    programs = list((install.prefix / "bin").iterdir())
    assert len(programs) >= 4
    for program in programs:
        assert output_of(program, "--version", env=install.env) == f"{program.name} {version}\n"
        options = set(re.findall(r"--[a-z][-\w]+", output_of(program, "--help", env=install.env)))
        page = install.find(f"{program.name}.1").read_text().replace("\\-", "-")
        assert "--version" in options and [name for name in options if name not in page] == []


def refused_setup(folder, version, sdk):
    """What the README's commands print with a DPDK of that version, and those driver headers."""
    real = Path(output_of("pkg-config", "--variable=pcfiledir", "libdpdk").strip(), "libdpdk.pc")
    (folder / real.name).write_text(re.sub("Version: .*", f"Version: {version}", real.read_text()))
    result = run(ROOT / "scripts/setup.sh", "build", cwd=folder, env={
        **ENV, "PKG_CONFIG_PATH": folder, "QPMD_BUILD": folder / "build", "QPMD_DPDK_SDK": sdk})
    assert result.returncode != 0
    return result.stdout


def test_meson_names_an_untested_dpdk_and_refuses_the_headers_of_another(tmp_path):
    (tmp_path / "old dpdk").mkdir()
    (tmp_path / "old dpdk/ethdev_driver.h").touch()
    (tmp_path / "old dpdk/VERSION").write_text("25.11.0\n")
    output = refused_setup(tmp_path, "26.03.0", "old dpdk")
    assert "DPDK 26.03.0 is newer than any that qpmd was tested with" in output
    assert f"{tmp_path}/old dpdk holds DPDK 25.11.0, but DPDK 26.03.0 is installed" in output


def test_meson_accepts_a_tested_dpdk_and_refuses_a_folder_without_its_headers(tmp_path):
    output = refused_setup(tmp_path, "25.11.12", "nowhere")
    assert "is newer" not in output and f"headers are not in {tmp_path}/nowhere" in output


def test_another_release_of_dpdk_is_refused(tmp_path):
    (tmp_path / "other.c").write_text("unsigned rte_version_minor(void) { return 99; }"
                                      'const char *rte_version(void) { return "DPDK other"; }')
    output_of("gcc", "-shared", "-fPIC", "other.c", "-o", "other.so", cwd=tmp_path)
    built = output_of("pkg-config", "--modversion", "libdpdk").strip()
    refusal = f"qpmd was built for DPDK {built}, but this is DPDK other"

    def attempt(*command):
        return run(SIM, "--", *command, env={**ENV, "LD_PRELOAD": tmp_path / "other.so"})

    testpmd = "dpdk-testpmd", *EAL, "-d", "librte_net_qpmd.so"
    options = "--", "--total-num-mbufs=2048"
    assert refusal in attempt(*testpmd, *PORT, *options).stdout
    assert refusal in attempt(BUILD / "examples/qpmd-raw-packet", *EAL, "--", "mlx5_0", 1).stdout
    bystander = attempt(*testpmd, *options)
    assert bystander.returncode == 0 and "qpmd" not in bystander.stdout
