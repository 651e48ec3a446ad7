"""The quick start, the example, qpmd-info, and all of them once installed."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

import frames
from harness import BUILD, ENV, PCI, ROOT, SIM, Machine, output_of, run, sdk_option

INFO = BUILD / "app/info/qpmd-info"
QUICKSTART = ROOT / "examples/quickstart.sh"


def test_the_quick_start_prints_packets_for_four_queues():
    counts = re.findall(r"^queue \d: (\d+) packets$", output_of(QUICKSTART, timeout=None), re.M)
    assert len(counts) == 4 and all(map(int, counts))


def test_the_quick_start_explains_an_unknown_device():
    result = run(QUICKSTART, "no-such-nic", timeout=None)
    assert result.returncode == 1 and '"no-such-nic"' in result.stdout.splitlines()[-1]


def assert_reflects(folder, program, sim=SIM, env=ENV):
    packets = list(map(bytes, frames.flows(200, seed=6)))
    frames.write(folder / "in.pcap", [frames.ether("02:00:00:00:77:77") / bytes(50), *packets])
    cpus = ",".join(map(str, os.sched_getaffinity(0)))
    output = output_of(sim, "--rx-pcap", "in.pcap", "--tx-pcap", "out.pcap", "--", program,
                       "--lcores", f"(0-2)@({cpus})", "--no-huge", "-m", 128, "--no-pci",
                       "--no-shconf", "--no-telemetry", "--", "mlx5_0", 3, cwd=folder, env=env)
    assert sorted(frames.read(folder / "out.pcap")) == sorted(
        frame[6:12] + frame[:6] + frame[12:] for frame in packets)
    shares = [int(n) for n in re.findall(r"worker \d: (\d+) received, \1 sent", output)]
    assert len(shares) == 3 and all(shares) and sum(shares) == len(packets)


def test_the_example_reflects_its_own_frames_from_every_lcore(tmp_path):
    assert_reflects(tmp_path, BUILD / "examples/qpmd-reflect")


@pytest.mark.parametrize("options, has, lacks", [
    ((), ["verbs with DevX", "multi-packet-send", "flow-counters", " 0 bytes inline"], []),
    (("--profile", "cx4lx"), ["18 bytes inline"], ["multi-packet-send", "flow-counters"]),
    (("--fault", "no-devx"), ["without DevX"], ["interrupts"]),
])
def test_info_describes_the_card(options, has, lacks):
    output = output_of(SIM, *options, "--", INFO)
    assert f"--vdev net_qpmd0,dev={PCI[0]}" in output and frames.NIC_MAC in output
    assert [text for text in has + lacks if text in output] == has


def test_info_lists_every_device_or_those_named(tmp_path):
    with Machine(tmp_path, "--ports", 2) as machine:
        assert re.findall(r"^0000:\S+", machine.run([INFO]), re.M) == list(PCI)
        assert re.findall(r"^0000:\S+", machine.run([INFO, "mlx5_1"]), re.M) == [PCI[1]]
        status, output = machine.attempt([INFO, "mlx5_2"])
    assert status == 1 and output.count("\n") == 1 and '"mlx5_2"' in output


def test_info_prints_json(tmp_path):
    with Machine(tmp_path, "--ports", 2, "--link", "ib") as machine:
        machine.run(f"{shlex.quote(str(INFO))} --json >info.json")
    report = json.loads((tmp_path / "info.json").read_text())
    assert report["host"]["model"] and [device["pci"] for device in report["devices"]] == list(PCI)
    expected = {"netdev": "ib0", "rdma": "mlx5_0", "usable": True, "problem": None, "mtu": 2044,
                "card": "ConnectX-5", "firmware": "16.35.1012", "link": "InfiniBand", "devx": True,
                "use_with": "--vdev net_qpmd0,dev=ib0", "speed_notes": [],
                "ipoib": {"mode": "overlay", "pkey": 0xffff, "qpn": 0xf48, "lid": 0x10},
                "pcie": {"generation": 3, "lanes": 16, "max_generation": 3, "max_lanes": 16,
                         "read_request_bytes": None}}
    assert {key: report["devices"][0][key] for key in expected} == expected


@pytest.mark.parametrize("user, told", [(0, False), (1000, True)])
def test_info_names_a_problem_and_tells_only_others_to_run_as_root(user, told):
    result = run("unshare", f"--map-user={user}", SIM, "--fault", "no-net-raw", "--", INFO,
                 "--json")
    device, = json.loads(result.stdout)["devices"]
    assert result.returncode == 1 and not device["usable"] and "CAP_NET_RAW" in device["problem"]
    assert ("as root" in device["problem"]) == told


def test_the_selftest_prints_json_and_blames_no_privilege_for_a_mode_that_is_refused():
    text = output_of(SIM, "--link", "ib", "--", INFO, "--selftest", "ib0", "--json")
    checks = {check["name"]: check for check in json.loads(text)["checks"]}
    assert checks["loopback"]["verdict"] == "pass" and "ib0" not in text and PCI[0] not in text
    assert "overlay-uid0 does not open" in checks["ipoib-modes"]["detail"]
    assert "root" not in text and "CAP_NET_RAW" not in text


def config_space(read_request):
    """Power management's capability at 0x40 leads to that of PCI Express at 0x60."""
    space = bytearray(256)
    space[0x34], space[0x40:0x42], space[0x60] = 0x40, (0x01, 0x60), 0x10
    space[0x68:0x6a] = ((read_request // 128).bit_length() - 1 << 12 | 0x8fff).to_bytes(2, "little")
    return bytes(space)


FUNCTION = f"bus/pci/devices/{PCI[0]}/"
FREE_PAGES = "devices/system/node/node{}/hugepages/hugepages-2048kB/free_hugepages".format


@pytest.mark.parametrize("files, notes", [
    ({FUNCTION + "config": config_space(512), FREE_PAGES(0): b"1\n", FREE_PAGES(1): b"9\n"}, []),
    ({FUNCTION + "current_link_width": b"8\n"}, ["is Gen4 x8, and the card can do Gen4 x16"]),
    ({FUNCTION + "current_link_speed": b"5.0 GT/s PCIe\n"},
     ["use a faster slot", "at most 64 Gb/s, so it cannot fill the port's 100 Gb/s"]),
    ({FUNCTION + "config": config_space(256)}, [f"only 256 bytes.*setpci -s {PCI[0]}"]),
    ({FREE_PAGES(0): b"0\n", FREE_PAGES(1): b"9\n"}, ["other NUMA nodes.*--node 0"]),
    # A virtual function has no link, and a user other than root sees 64 bytes.
    ({FUNCTION + "current_link_speed": b"Unknown\n", FUNCTION + "current_link_width": b"0\n",
      FUNCTION + "config": config_space(128)[:64]}, []),
])
def test_info_notes_what_would_slow_the_card(files, notes, tmp_path):
    with Machine(tmp_path, profile="cx6dx") as machine:
        sysfs = Path(machine.run("echo $SYSFS_PATH").strip())
        for name, content in files.items():
            (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
            (sysfs / name).write_bytes(content)
        found = re.findall(r"^  speed +(.*)", machine.run([INFO]), re.M)
    assert len(found) == len(notes) and all(map(re.search, notes, found)), found


@pytest.mark.long
def test_an_installed_prefix_works_with_checkout_and_build_gone(tmp_path):
    source, prefix = tmp_path / "the source", tmp_path / "prefix"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build*", ".git", "test"))
    output_of("meson", "setup", "--buildtype=release", f"--prefix={prefix}", "--libdir=lib",
              "-Dtests=disabled", sdk_option(), "build", cwd=source)
    output_of("meson", "install", "-C", source / "build", timeout=None)
    shutil.rmtree(source)

    env = {"PATH": f"{prefix}/bin:/usr/bin", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    assert "verbs with DevX" in output_of("qpmd-sim", "--", "qpmd-info", env=env)
    assert "io " in output_of("qpmd-bench", "compare", "io", env=env)
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "qpmd", env=env))
    output_of("gcc", ROOT / "examples/reflect.c", "-o", tmp_path / "reflect", *flags)
    assert_reflects(tmp_path, "./reflect", "qpmd-sim", {**env, "LD_LIBRARY_PATH": prefix / "lib"})
