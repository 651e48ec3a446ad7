"""What qpmd-bench counts. Ticks and times depend on the host, so no test looks at them."""

import json

import pytest

from harness import BUILD, output_of, run

BENCH = BUILD / "app/bench/qpmd-bench"


def measure(*words):
    return {row["case"]: row
            for row in json.loads(output_of(BENCH, *words, "--json", timeout=3600))["rows"]}


@pytest.fixture(scope="module")
def headline():
    return measure("compare")


@pytest.mark.parametrize("case", ["io", "io-plain"])
def test_needs_at_most_045_of_the_instructions_of_stocks_fastest_paths(headline, case):
    stock, qpmd = headline[case]["stock"], headline[case]["qpmd"]
    assert "Vector" in stock["rx_mode"] and "MPW" in stock["tx_mode"]
    assert 0 < qpmd["instructions"] <= 0.45 * stock["instructions"]


@pytest.mark.parametrize("case", ["io", "io-plain"])
@pytest.mark.parametrize("figure", ["pcie_bytes", "doorbells", "memory"])
def test_costs_no_more_than_stock(headline, case, figure):
    # A slice of the run may begin or end inside a send completion's period.
    assert 0 < headline[case]["qpmd"][figure] <= 1.001 * headline[case]["stock"][figure]


@pytest.mark.long
def test_every_listed_case_runs():
    assert list(measure("compare", "--all")) == output_of(BENCH, "list").split()


def test_an_unknown_case_is_refused():
    result = run(BENCH, "compare", "no-such-case")
    assert result.returncode != 0 and "see `qpmd-bench list`" in result.stdout
