"""Runs some of rdma-core's own tests, and prints each one's outcome as a line of JSON.

usage: rdma_core.py FOLDER OPTION MODULE[:WORD]...
FOLDER holds rdma-core's `tests`, and OPTION is for their own parser, such as --dev=mlx5_0.
"""

import importlib
import json
import random
import sys
import unittest


def cases(suite):
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def outcome(test):
    random.seed(1)  # some tests draw their attributes
    result = unittest.TestResult()
    test.run(result)
    if not result.wasSuccessful():
        return "failed", (result.errors + result.failures)[0][1].strip().splitlines()[-1]
    return ("skipped", result.skipped[0][1]) if result.skipped else ("passed", "")


def main(folder, option, *selections):
    sys.path[:0] = [folder, f"{folder}/tests"]
    sys.argv[1:] = [option]
    importlib.import_module("args_parser").parser.parse_args()
    for selection in selections:
        module, _, word = selection.partition(":")
        for test in cases(unittest.defaultTestLoader.loadTestsFromName(f"tests.{module}")):
            if word in test.id():
                print(json.dumps([test.id().rpartition(".")[2], *outcome(test)]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
