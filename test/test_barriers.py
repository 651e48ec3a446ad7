"""The barriers in the compiled library, which neither x86 nor the model would miss.

Debug information tells which instructions come from a statement. From those, each path through the
code must lead to the right barrier. test/arm64.sh runs this file on the arm64 build.
"""

import collections
import dataclasses
import functools
import re
import subprocess

import pytest

from harness import BUILD, ROOT, output_of

LIBRARY = BUILD / "lib/libqpmd.so"

# Statements in lib/. A record that is zeroed belongs to a queue in the reset state.
WQ_RECORD = r"dbrec\[MLX5_(SND|RCV)_DBR\] =(?! 0;)[^;]*;"
CQ_RECORD = r"dbrec\[MLX5_CQ_SET_CI\] =[^;]*;"
ANY_RECORD = r"dbrec\[\w+\] =[^;]*;"
SQ_DOORBELL = r"\*\)doorbell =[^;]*;"
CQ_DOORBELL = r"rte_write64_relaxed\([^;]*;"
OWNER_READ = r"volatile uint8_t \*\)&cqe->op_own|\*ring->next_op_own\b|last\S*op_own =="
# GCC makes the caller of deliver() load the fields.
CQE_READ = r"(->|\]\.)(rx_hash_res\w*|slid|flags_rqpn|hdr_type_etc|vlan_info|imm_inval_pkey|" \
           r"byte_cnt|timestamp|syndrome|sop_drop_qpn|wqe_counter)\b|\bdeliver\(transport, [^;]*;"
BARRIER = r"rte_(io_)?[rw]mb\(\);"


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Patterns for the text of instructions. x86 keeps the order of all but doorbell stores."""

    store: str
    load: str
    stack: str
    call: str
    branch: str
    no_return: str  # to the next instruction
    doorbell_barrier: str
    store_barrier: str = ""
    load_barrier: str = ""


ARCHITECTURES = {
    "elf64-x86-64": Architecture(
        store=r"^(?!cmp|test|bt |nop|prefetch|push|call|jmp|i?div|i?mul|v?p?test)"
              r"(lock )?\w+ \w+ ptr \[",
        load=r"^(?!nop|prefetch).* ptr \[", stack=r"\[r[sb]p\b", call="^call", branch=r"^j\w+ 0x",
        no_return="^(jmp|ret|ud2)", doorbell_barrier="^[sm]fence"),
    "elf64-littleaarch64": Architecture(
        store="^st", load="^ld", stack=r"\[(sp|x29)\b", call="^blr? ",
        branch=r"^(b|b\.\w+|[ct]bn?z) ", no_return=r"^(b|br|ret|brk)( |$)",
        doorbell_barrier="^d[ms]b (osh|oshst|st|sy)$", store_barrier="^d[ms]b (osh|oshst|st|sy)$",
        load_barrier="^d[ms]b ([io]sh(ld)?|ld|sy)$"),
}


def in_lib(path):
    """With a compiler cache, debug information may name another checkout."""
    return path.rpartition("/lib/")[2]


@functools.cache
def statements(pattern):
    """For each match in lib/, its lines."""
    found = [frozenset((in_lib(str(path)), text.count("\n", 0, match.start()) + 1 + more)
                       for more in range(match[0].count("\n") + 1))
             for path in sorted((ROOT / "lib").rglob("*.[ch]")) for text in [path.read_text()]
             for match in re.finditer(pattern, text)]
    assert found, f"lib/ no longer holds {pattern}"
    return found


class Code:
    """The library's instructions by address, with the ways between them."""

    def __init__(self, library):
        listing = output_of("llvm-objdump", "--disassemble", "--no-show-raw-insn",
                            "--x86-asm-syntax=intel", "--section=.text", library)
        self.is_ = ARCHITECTURES[re.search(r"file format (\S+)", listing)[1]]
        self.text = {int(address, 16): " ".join(text.split())
                     for address, text in re.findall(r"^ +([0-9a-f]+): +\t(.*)", listing, re.M)}
        self.entries = {int(address, 16) for address in
                        re.findall(r"^([0-9a-f]+) <(?!.*\.cold).*>:$", listing, re.M)}
        self.calls = self.matching(self.is_.call)
        self.stores = self.matching(self.is_.store) - self.matching(self.is_.stack)
        self.loads = self.matching(self.is_.load) - self.matching(self.is_.stack)
        self.before, self.after = collections.defaultdict(set), collections.defaultdict(set)
        for start, end in self.edges():
            self.after[start].add(end)
            self.before[end].add(start)
        self.by_line, self.line_of = collections.defaultdict(set), {}
        self.read_lines(library, sorted(self.stores | self.loads | self.matching("fence|^d[ms]b")))

    @functools.cache
    def matching(self, pattern):
        search = re.compile(pattern).search
        return frozenset(address for address, text in self.text.items() if pattern and search(text))

    def edges(self):
        addresses, ends = list(self.text), self.matching(self.is_.no_return)
        yield from ((this, following) for this, following in zip(addresses, addresses[1:])
                    if this not in ends and following not in self.entries)
        for address in self.matching(self.is_.branch) | self.calls:
            if target := re.search(r" 0x(\w+) <", self.text[address]):
                yield address, int(target[1], 16)

    def read_lines(self, library, addresses):
        """An inlined instruction belongs to a line of each function around it."""
        answer = subprocess.run(["llvm-symbolizer", "--functions=none", f"--obj={library}"],
                                input="\n".join(map(hex, addresses)), capture_output=True,
                                text=True, check=True).stdout
        for address, frames in zip(addresses, answer.strip().split("\n\n"), strict=True):
            lines = [(in_lib(name), int(line))
                     for name, line in re.findall(r"^(.*):(\d+):\d+$", frames, re.M)]
            self.line_of[address] = " in ".join(f"{path}:{line}" for path, line in lines)
            for line in lines:
                self.by_line[line].add(address)

    def loads_a_global(self, address):
        """As arm64 does for a table that a CQE's field indexes, which may be much earlier."""
        base = re.search(r"\[(\w+)", self.text[address])[1]
        return any(self.text.get(earlier, "").startswith(f"adrp {base},")
                   for earlier in range(address - 64, address, 4))

    def of_lines(self, lines):
        return set().union(*(self.by_line[line] for line in lines))

    def of(self, pattern):
        return self.of_lines(frozenset().union(*statements(pattern)))

    def stores_of(self, pattern):
        for lines in statements(pattern):
            assert self.of_lines(lines) & self.stores, f"no store comes from {min(lines)}"
        return self.of(pattern) & self.stores

    def nearest(self, start, ways, wanted):
        """The first of `wanted` on each path from `start`, or None for a path that has none."""
        found, seen, pending = set(), set(), [start]
        while pending:
            neighbours = ways[pending.pop()]
            found |= neighbours & wanted if neighbours else {None}
            pending += neighbours - wanted - seen
            seen |= neighbours
        return found


def unordered(code, removed=frozenset()):
    """Yields each store or load that lacks its barrier, if those `removed` are taken out."""
    doorbell_barriers, store_barriers, load_barriers = (
        code.matching(pattern) - removed
        for pattern in (code.is_.doorbell_barrier, code.is_.store_barrier, code.is_.load_barrier))
    records, writes = code.stores_of(ANY_RECORD), code.stores | code.calls

    def lacks(sites, barriers, others):
        wanted = barriers | others
        return [site for site in sites if code.nearest(site, code.before, wanted) - barriers]

    for site in code.stores_of(SQ_DOORBELL) | code.stores_of(CQ_DOORBELL):
        barriers = code.nearest(site, code.before, doorbell_barriers | writes)
        if barriers - doorbell_barriers or lacks(barriers, records, writes):
            yield site, "a doorbell must follow its record and a barrier"
    for site in code.stores_of(SQ_DOORBELL):
        if not code.nearest(site, code.after, doorbell_barriers | writes) & doorbell_barriers:
            yield site, "a write-combining doorbell must be flushed"
    if not code.is_.store_barrier:
        return
    for site in lacks(code.stores_of(WQ_RECORD) | code.stores_of(CQ_RECORD), store_barriers,
                      writes - records):
        yield site, "a doorbell record must follow a store barrier"
    for site in lacks(code.stores_of(CQ_RECORD), load_barriers, writes):
        yield site, "a CQ's doorbell record must follow a load barrier"
    owners = code.of(OWNER_READ) & code.loads
    wanted = load_barriers | owners
    for site in code.of(CQE_READ) & code.loads - owners:
        if not code.loads_a_global(site) and code.nearest(site, code.before, wanted) & owners:
            yield site, "a load barrier must lie between a CQE's owner bit and its fields"


@pytest.fixture(scope="module")
def code():
    return Code(LIBRARY)


def test_each_record_doorbell_and_cqe_has_its_barrier(code):
    assert sorted({f"{code.line_of[site]}: {rule}" for site, rule in unordered(code)}) == []


def test_no_store_bypasses_the_cache_and_so_the_order_of_x86(code):
    assert [code.line_of[address] for address in code.matching("^v?movnt(?!dqa)")] == []


def test_the_loss_of_any_barrier_is_noticed(code):
    barriers = code.matching("fence|^d[ms]b")
    compiled = {min(lines): code.of_lines(lines) & barriers for lines in statements(BARRIER)}
    assert sum(map(bool, compiled.values())) >= 3
    assert [f"{path}:{line}" for (path, line), removed in compiled.items()
            if removed and not any(unordered(code, removed))] == []
