"""A check must be able to fail: each fault is planted in a copy of the library, and is caught.

test_barriers.py does the same for missing barriers.
"""

import dataclasses
import functools
import platform
import re
import shutil

import pytest

import forms
from cmocka import DRIVER, Run
from harness import BUILD, ENV, PCI, ROOT, SIM, leave_out, output_of, run, sdk_option

# In place of a test's name: forwarding in which the model sees each doorbell as it is written.
TRAPPED = "trapped"

# The copy is built once with every fault, and $PLANT switches one on.
SWITCH = """
#include <stdlib.h>
#include <string.h>
#define PLANTED(name) (getenv("PLANT") != NULL && strcmp(getenv("PLANT"), name) == 0)
"""


@dataclasses.dataclass(frozen=True)
class Plant:
    """Wherever `anchor` stands in lib/, `fault` takes its place. In that, {} is the anchor, and ON
    says whether the fault is switched on."""

    name: str
    anchor: str
    fault: str
    test: str
    sign: str  # in what the test then prints

    def sources(self):
        found = [path for path in (ROOT / "lib").rglob("*.[ch]") if self.anchor in path.read_text()]
        assert found, f"lib/ no longer holds `{self.anchor}`: anchor {self.name} elsewhere"
        return found

    def planted_in(self, text):
        fault = re.sub(r"\bON\b", f'PLANTED("{self.name}")', self.fault)
        return text.replace(self.anchor, fault.format(self.anchor))


DOORBELL = "*(volatile rte_be64_t *)doorbell = ctrl;"
BEFORE_DOORBELL = "rte_io_wmb(); /* the WQEs, then the doorbell record */"

PLANTS = [
    Plant("wrong-owner-bit", "(index >> log_size & MLX5_CQE_OWNER_MASK)",
          "(ON ? index >> (log_size + 1) & MLX5_CQE_OWNER_MASK : {})", "buffer_many_packets*",
          r"LINE.*test_buffers"),
    Plant("wrong-lkey", "mr->lkey = mr->handle->lkey", "{} + ON", "life_counts*",
          r"violation \(dma\)"),
    Plant("missed-wrap", "memcpy(wqebb - size,", "if (!ON) {}",
          "buffer_a_small_ring*", r"violation \((wqe|dma|doorbell)\)"),
    # Each burst frees the packet before it, and keeps another mbuf in its slot.
    Plant("early-mbuf-free", "return tx_not_running(ring);",
          "{} struct rte_mbuf **slot = &ring->mbufs[(ring->head.packets - 1) & (ring->size - 1)],"
          " *sent = *slot; if (ON && ring->head.packets != ring->tail.packets)"
          " *slot = rte_pktmbuf_alloc(sent->pool), rte_pktmbuf_free(sent);",
          "memory_a_packet_is_freed*", r"LINE.*(port|frame)\.c"),
    Plant("buffers-freed-before-the-reset", "int err = rxq->base.running ? queue_stop(",
          "if (ON) rx_free_buffers(&rxq->ring); {}", "memory_the_nic_owns_no_buffer_that_a_stop*",
          "watched_was_left_alone"),
    Plant("mbuf-overrun", "rte_mempool_put(ring->pool, mbuf)",
          "(void)(ON && (((char *)mbuf->buf_addr)[mbuf->buf_len] = 0)), {}", "life_counts*",
          "pool_guards_intact"),
    Plant("heap-overrun", "mbufs_offset + (sizeof(struct rte_mbuf *) << (log_size + log_segments))",
          "{} - 64 * ON", "buffer_many_packets*", "was overrun"),
    Plant("use-after-free", "rte_free(rxq);", "{} if (ON) rxq->hashing_users = 0;", "life_counts*",
          r"written after rte_free\(\)"),
    Plant("stale-padding", "memset((struct mlx5_wqe_data_seg *)wqe + header_ds(", "if (!ON) {}",
          "memory_no_stale*", "LINE.*test_memory"),

    # Memory.
    Plant("key-without-write-access", "IBV_ACCESS_LOCAL_WRITE |",
          "ON ? 0 : {}", "life_counts*", "does not allow local writes"),
    Plant("umem-without-write-access", "IBV_ACCESS_LOCAL_WRITE));", "ON ? 0 : {}", "life_counts*",
          "umem does not allow writes"),
    Plant("ring-off-its-page", "ring->start = nic_allocate(nic, size, getpagesize());",
          "{} if (ON) ring->start = RTE_PTR_ADD(nic_allocate(nic, size + 64, getpagesize()), 64);",
          "life_counts*", r"does not start a page of 2\^12"),
    Plant("page-size-too-large", "rte_log2_u32(getpagesize() / MLX5_ADAPTER_PAGE_SIZE)",
          "{} + 12 * ON", "life_counts*", r"does not start a page of 2\^24"),
    Plant("unaligned-record", "ring->dbrec_offset = RTE_ALIGN(size, DBREC_SIZE)", "{} + 4 * ON",
          "life_counts*", "record is not aligned to 8"),

    # WQEs and CQs.
    Plant("short-wqe-index", "return rte_cpu_to_be_64((uint64_t)index << WQE_INDEX_SHIFT",
          "if (ON) index &= 0xfff; {}", TRAPPED, "carries another index"),
    Plant("one-segment-too-many", "wqe->ctrl = wqe_ctrl(ring->head.wqebbs, opcode, ring->sqn, ds",
          "{} + ON", TRAPPED, r"violation \((wqe|dma)\)"),
    Plant("send-cq-never-released", "cq_release(ring->cq_dbrec, index);", "if (!ON) {}", TRAPPED,
          r"violation \(overrun\)"),
    Plant("stale-arm-sequence", "(queue->interrupts_taken & 3)", "(ON ? 0 : {})",
          "event_a_packet_wakes*", r"LINE.*test_events"),
    Plant("receive-record-before-the-wqes", "for (size_t i = vector_post(ring, slots,",
          "if (ON) ring->posted += count, rx_update_dbrec(ring), ring->posted -= count; {}",
          TRAPPED, "was written after it was posted"),
    Plant("buffer-changed-after-the-doorbell", "tx_ring_doorbell(ring, last);",
          "{} if (ON) rte_pktmbuf_mtod(ring->mbufs[(ring->head.packets - 1) & (ring->size - 1)],"
          " uint8_t *)[20] ^= 1;", TRAPPED, "has a buffer that was written after"),

    # Doorbells.
    Plant("doorbell-before-the-wqe", "wqe->ctrl = wqe_ctrl(ring->head.wqebbs,",
          "if (ON) sq_ring_doorbell(ring->wq_dbrec, ring->head.wqebbs + wqe_wqebbs(ds),"
          " (void *)ring->doorbell, wqe_ctrl(ring->head.wqebbs, opcode, ring->sqn, ds),"
          " false); {}", TRAPPED, r"violation \(wqe\)"),
    Plant("doorbell-before-its-record", BEFORE_DOORBELL,
          "if (ON) *(volatile uint64_t *)doorbell = ctrl; {}", TRAPPED, "but its record says"),
    Plant("doorbell-in-the-wrong-byte-order", DOORBELL, "if (ON) ctrl = rte_bswap64(ctrl); {}",
          "life_counts*", "has no SQ"),
    Plant("doorbell-with-another-opcode", DOORBELL, "if (ON) ctrl ^= RTE_BE64(1ul << 32); {}",
          "life_counts*", "starts with"),
    Plant("doorbell-off-its-register", "queue->rings.doorbell = nic->uar->reg_addr", "{} + 8 * ON",
          TRAPPED, "never rung"),
    # On the shim's thread, one queue's doorbell would stand in for the other's.
    Plant("second-queue-never-rung", DOORBELL,
          "static uint32_t first; const uint32_t sqn = rte_be_to_cpu_64(ctrl) >> 8 & QPN_MASK;"
          " first = first != 0 ? first : sqn; if (!ON || sqn == first) {}",
          TRAPPED, "never rung"),

    # This is scqe_break_moderation_en. The model accepts it, and a card might too.
    Plant("field-that-no-other-driver-sets", "prm_set(context, cqc_log_cq_size,",
          "prm_set(context, PRM_FIELD(0xd, 1), ON); {}", "life_counts*", "unknown form: CREATE_CQ"),
]
each_plant = pytest.mark.parametrize("plant", PLANTS, ids=lambda plant: plant.name)


@pytest.fixture(scope="module")
def driver():
    """The folder of the driver that has the faults."""
    folder = BUILD / "planted"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT, folder / "source", ignore=lambda parent, names: [
        name for name in names if name in (".git", "build") or ROOT / parent / name == BUILD])
    for plant in PLANTS:
        for path in plant.sources():
            twin = folder / "source" / path.relative_to(ROOT)
            twin.write_text(SWITCH + plant.planted_in(twin.read_text()))
    output_of("meson", "setup", folder / "build", folder / "source", "-Dsim=disabled",
              "-Doptimization=1", sdk_option())
    output_of("ninja", "-C", folder / "build", DRIVER, timeout=None)
    return (folder / "build" / DRIVER).parent


def trapped(env):
    if platform.machine() != "x86_64":
        leave_out("--trap-doorbells needs x86-64")
    return run(SIM, "--lockstep", "--trap-doorbells", "--unkind", 1, "--generate", "--",
               BUILD / "test/sim/lockstep", "-l", 0, "--no-huge", "-m", 64, "--no-shconf",
               "--no-telemetry", "--no-pci", "-d", "librte_net_qpmd.so", "--vdev",
               f"net_qpmd0,dev={PCI[0]},tx_inline=0", "--", 2, 8, env={**ENV, **env})


@functools.cache
def complaints(driver, test, **settings):
    """What the test prints if it fails, and otherwise its differences from the stock drivers."""
    env = {"LD_LIBRARY_PATH": str(driver), **settings}
    if test == TRAPPED:
        result, unknown = trapped(env), []
    else:
        tests = Run(test, sim="--unkind 1", only=test)
        result = tests.start(tests.names(), {**tests.environment(False), **env}, timeout=900)
        unknown, _ = forms.verdict(result.forms)
    if result.returncode != 0:
        return f"ended with {result.returncode}:\n{result.stdout}"
    return "".join(f"unknown form: {difference}\n" for difference in unknown)


@each_plant
def test_the_anchor_is_there(plant):
    plant.sources()


def test_the_driver_passes_with_its_doorbells_trapped():
    assert complaints((BUILD / DRIVER).parent, TRAPPED) == ""


@pytest.mark.long
@each_plant
def test_the_copy_passes_as_it_is(driver, plant):
    assert complaints(driver, plant.test)[-6000:] == ""


@pytest.mark.long
@each_plant
def test_it_is_caught(driver, plant):
    text = complaints(driver, plant.test, PLANT=plant.name, QPMD_TIMEOUT="3")
    assert re.search(plant.sign, text), text[-6000:]
