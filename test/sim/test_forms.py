"""The record of what drivers send, and its comparison. test_cmocka.py compares each C run."""

import re

import pytest

import forms
import stock_forms
from harness import ROOT, Machine, Testpmd, need_guest
from runs import C_ROWS

HARDWARE = (ROOT / "doc/hardware.md").read_text()


def test_the_record_names_each_distinct_form_once(tmp_path):
    with Machine(tmp_path, "--record", "record") as machine, Testpmd(machine) as pmd:
        pmd("set fwd rxonly", "start tx_first 4")
        machine.sent(4 * 32)
    lines = (tmp_path / "record").read_text().splitlines()
    assert lines.count("mlx5_0 SQ_DOORBELL offset=0x800") == 1
    assert lines.count("mlx5_0 SQ_WQE opcode=0x29 ds=0x22 completion_mode=0x1 pointers=0x20") == 1
    assert any(re.match(r"mlx5_0 CREATE_SQ .* ctx\.wq\.log_wq_stride=0x6 ", line) for line in lines)


THEIRS = """mlx5_0 CREATE_RQ ctx.vsd=0x1 ctx.cqn=0x5 ctx.wq.log_wq_sz=0x4 ctx.wq.dbr_addr=0x40
mlx5_0 CREATE_RQ ctx.scatter_fcs=0x1 ctx.cqn=0x6 ctx.wq.log_wq_sz=0x8 ctx.wq.dbr_addr=0x40"""


@pytest.mark.parametrize("ours, terms", [
    ("ctx.vsd=0x1 ctx.cqn=0x9 ctx.wq.log_wq_sz=0x6", None),
    ("ctx.vsd=0x1 ctx.cqn=0x9 ctx.wq.log_wq_sz=0x6 ctx.hairpin=0x1", "ctx.hairpin=0x1"),
    ("ctx.vsd=0x2 ctx.cqn=0x9 ctx.wq.log_wq_sz=0x6", "ctx.vsd=0x2"),
    ("ctx.vsd=0x1 ctx.wq.log_wq_sz=0x6", "ctx.cqn=0"),
    ("ctx.vsd=0x1 ctx.cqn=0x9 ctx.wq.log_wq_sz=0x9", "ctx.wq.log_wq_sz=more"),
    ("ctx.vsd=0x1 ctx.cqn=0x9", "ctx.wq.log_wq_sz=less"),
    ("ctx.vsd=0x1 ctx.scatter_fcs=0x1 ctx.cqn=0x9 ctx.wq.log_wq_sz=0x6",
     "ctx.scatter_fcs=0x1 ctx.vsd=0x1"),
    ("ctx.cqn=0x9 ctx.wq.log_wq_sz=0x6", "ctx.scatter_fcs=0 ctx.vsd=0"),
])
def test_a_new_field_value_size_or_pair_is_a_difference(ours, terms):
    found = forms.differences(forms.sent_by_qpmd(f"mlx5_0 CREATE_RQ {ours}", "verbs"),
                              forms.known_in(stock_forms.steady_forms(THEIRS)))
    assert found == ({("CREATE_RQ", *terms.split())} if terms else set())


def test_a_new_command_is_a_difference():
    assert forms.verdict({"CREATE_RMP_NOBODY_SENDS"})[0] == ["CREATE_RMP_NOBODY_SENDS"]


def test_each_allowance_has_an_assumption_and_a_run():
    listed = re.findall(r"^\| `([\w-]+)` \|", HARDWARE.partition("| Check | ")[2], re.M)
    assumed = re.findall(r"^\| `\S+\.[ch]` \|.*\| `([\w-]+)`[^|]*\|$", HARDWARE, re.M)
    assert set(listed) == {allowance.check for allowance in forms.ALLOWANCES} <= set(assumed)
    assert {allowance.run for allowance in forms.ALLOWANCES} <= {
        row["Run"] for row in C_ROWS if row["Tier"] != "long"}


def test_the_manual_has_the_counts():
    counts = re.search(r"(\d+) forms of (\d+) operations.*? differs .*?in (\d+) ways", HARDWARE,
                       re.S)
    assert list(map(int, counts.groups())) == [
        len(forms.stored()), len(forms.known_to_stock()),
        len({allowance.check for allowance in forms.ALLOWANCES})]


@pytest.mark.long
def test_the_stored_record_is_current(tmp_path):
    """Timing decides some sizes, so the two need only allow the same."""
    need_guest()
    fresh = stock_forms.record_all(tmp_path)
    assert forms.differences(forms.stored(), forms.known_in(fresh)) == set()
    assert forms.differences(fresh, forms.known_to_stock()) == set()
