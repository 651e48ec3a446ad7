"""Builds DPDK's example programs from the sources in Debian's dpdk-doc."""

import functools
import re
import shlex
from pathlib import Path

from harness import BUILD, leave_out, output_of

SOURCES = Path("/usr/share/dpdk/examples")


@functools.cache
def example(name):
    """Builds one, unless an earlier run has."""
    program, folder = BUILD / "dpdk-examples" / Path(name).name, SOURCES / name
    if not folder.is_dir():
        leave_out("DPDK's examples are missing: install dpdk-doc, with its files")
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        files = re.findall(r"\w+\.c", " ".join(re.findall(r"^SRCS-y.*",
                                                          (folder / "Makefile").read_text(), re.M)))
        files += folder.glob("snippets/*.c")
        flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "libdpdk"))
        output_of("gcc", "-O1", "-DALLOW_EXPERIMENTAL_API", f"-I{SOURCES}/common", *files,
                  "-o", program, *flags, cwd=folder, timeout=None)
    return program
