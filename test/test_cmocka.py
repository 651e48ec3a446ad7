"""The C tests of the library and the driver, on each card, attachment and code path."""

import pytest

from cmocka import Run, sanitized_build
from harness import output_of

# A test that kills the NIC needs a machine of its own, and some need a real kernel.
APART = "death_* kernel_*"
# Failing each command in turn is slow, and in the guest would strike the kernel's own.
QUICK = f"{APART} fault_any_command*"
DATAPATH = "buffer_* offload_* rss_* fault_a_*"

RUNS = [
    Run("ring", "test-rx-ring"),
    Run("ring-sanitized", "test-rx-ring", sanitized=True),

    Run("sidecar", "test-sidecar"),
    Run("sidecar-sanitized", "test-sidecar", sanitized=True),

    Run("api", "test-api"),
    Run("api-cx4lx", "test-api", sim="--profile cx4lx"),
    Run("api-unkind", "test-api", sim="--unkind 1"),
    Run("api-sanitized", "test-api", sanitized=True),
    Run("api-vm", "test-api", attach="vm"),
    Run("api-vfio", "test-api", attach="vfio"),

    Run("ib-vm", "test-ib", attach="vm", sim="--ports 2"),
    Run("ib-vfio", "test-ib", attach="vfio", sim="--ports 2"),

    Run("cx5", but=APART),
    Run("cx4lx", sim="--profile cx4lx", but=QUICK),
    Run("cx6dx", sim="--profile cx6dx", but=QUICK),
    Run("unkind-1", sim="--unkind 1", but=QUICK),
    Run("unkind-2-cx4lx", sim="--unkind 2 --profile cx4lx", only=DATAPATH),
    *(Run(f"unkind-{seed}", sim=f"--unkind {seed}", only=DATAPATH, long=True)
      for seed in range(3, 7)),
    Run("scalar", eal="--force-max-simd-bitwidth=64", only=DATAPATH),
    Run("sse", eal="--force-max-simd-bitwidth=128", only=DATAPATH),
    Run("plain", devargs=",rxq_cqe_comp_en=0,txq_mpw_en=0", only=DATAPATH),
    # A frame that goes inline needs no registered memory.
    Run("inline", devargs=",tx_inline=300", only=DATAPATH, but="buffer_foreign*"),
    # Without DevX the drop counter is the kernel's, and the shim has none.
    Run("no-devx", sim="--fault no-devx", but=f"{QUICK} buffer_overload*"),
    Run("sanitized", sanitized=True, but=QUICK),
    Run("sanitized-commands", sanitized=True, destroys_fail=True, only="fault_any_command*"),
    Run("sanitized-no-devx", sanitized=True, devargs=",devx=0", but=f"{QUICK} buffer_overload*"),

    Run("vm", attach="vm", but=QUICK),
    Run("vm-no-devx", attach="vm", devargs=",devx=0", but=QUICK),
    Run("vm-kernel", attach="vm", only="kernel_*"),
    Run("vfio", attach="vfio", but=QUICK),
    Run("vm-cx4lx", attach="vm", sim="--profile cx4lx", but=QUICK, long=True),
    Run("vfio-cx4lx", attach="vfio", sim="--profile cx4lx", but=QUICK, long=True),
    Run("vfio-commands", attach="vfio", only="fault_any_command*", long=True),

    Run("reset", only="death_a_reset*", sanitized=True),
    Run("removal", only="death_by_removal", sanitized=True, destroys_fail=True),
    Run("fatal", only="death_by_a_fatal_error", sanitized=True),
    Run("vfio-removal", attach="vfio", only="death_by_removal"),
    Run("vfio-fatal", attach="vfio", only="death_by_a_fatal_error"),
    Run("vfio-hang", attach="vfio", only="death_by_a_hung_command_queue"),
]


@pytest.mark.parametrize("run, name", [case for run in RUNS for case in run.cases()])
def test_c(request, run, name):
    chosen = {item.callspec.params["name"] for item in request.session.items
              if item.originalname == "test_c" and item.callspec.params["run"] is run}
    run.check(name, chosen, request.config.getoption("--long"))


def test_the_models_own_c_tests_pass_under_the_sanitizers():
    assert "Ok:" in output_of("meson", "test", "-C", sanitized_build(), "--print-errorlogs",
                              timeout=None)
