"""rdma-core's own tests, and perftest, against the model. Run with -s to see each outcome."""

import collections
import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from harness import leave_out, output_of
from simtools import need_guest, sim

INSTALLED = Path("/usr/share/doc/rdma-core/tests")
ETHERNET = ["test_flow", "test_rss_traffic", "test_qp:raw", "test_mlx5_flow", "test_mlx5_devx",
            "test_mlx5_uar", "test_mlx5_timestamp", "test_mlx5_lag_affinity:raw", "test_pd",
            "test_cq:CQAPITest", "test_mr:test_reg_mr"]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Debian ships the tests as documentation, so most are compressed."""
    if not (INSTALLED / "run_tests.py").exists():
        pytest.skip(f"needs python3-pyverbs, with its files in {INSTALLED}")
    if not output_of("pkg-config", "--modversion", "libibverbs").startswith("1.14.44."):
        leave_out("rdma-core's tests are counted for version 44; later ones want RDMA netlink")
    folder = tmp_path_factory.mktemp("rdma-core")
    for path in list(shutil.copytree(INSTALLED, folder / "tests").glob("*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
    return folder


def run(suite, attach, option, *selections):
    if attach != "verbs":
        need_guest()
    result = sim("--attach", attach, "--", sys.executable,
                 Path(__file__).with_name("rdma_core.py"), suite, option, *selections)
    print(result.stdout, result.stderr)
    outcomes = collections.Counter(json.loads(line)[1] for line in result.stdout.splitlines())
    return result, outcomes


@pytest.mark.parametrize("attach", ["verbs", pytest.param("vm", marks=pytest.mark.long)])
def test_raw_packet_qps_flows_and_rss(suite, attach):
    result, outcomes = run(suite, attach, "--dev=mlx5_0", *ETHERNET)
    assert result.returncode == 0
    assert outcomes == {"passed": 31, "skipped": 5}


@pytest.mark.long
def test_vfio_opens_the_function_and_then_wants_infiniband(suite):
    result, outcomes = run(suite, "vfio", "--pci-dev=0000:00:10.0", "test_mlx5_vfio")
    assert outcomes == {"skipped": 1, "failed": 1}
    assert "1 violation; the first: mlx5_0: unknown command 0x50d" in result.stderr  # MAD_IFC


@pytest.mark.parametrize("attach", ["verbs", pytest.param("vm", marks=pytest.mark.long)])
@pytest.mark.parametrize("role, source, counter", [("--client", [], "tx_packets"),
                                                   ("--server", ["--generate"], "rx_packets")])
def test_raw_ethernet_bw(tmp_path, attach, role, source, counter):
    if not shutil.which("raw_ethernet_bw"):
        pytest.skip("needs perftest")
    if attach != "verbs":
        need_guest()
    result = sim("--attach", attach, "--report", tmp_path / "report", *source, "--",
                 "raw_ethernet_bw", "-d", "mlx5_0", role, "--promiscuous", "-F", "-n", 5000,
                 "-B", "02:00:00:00:00:01", "-E", "02:00:00:00:00:02")
    report = json.loads((tmp_path / "report").read_text())
    assert "MsgRate" in result.stdout and report["nics"][0]["counters"][counter] >= 5000
    # Debian 12's client closes the device with a CQ left. Only the shim tells that from an exit.
    leaks = ["leak"] if (attach, role) == ("verbs", "--client") else []
    assert [violation["kind"] for violation in report["violations"]] in ([], leaks)
