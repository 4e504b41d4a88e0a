"""Prints hot-code.ld: a linker script that names the functions which the calls of overhead.py run. It needs valgrind.

Usage: hot_code.py NVCC_SHIM_WITH_SYMBOLS
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from overhead import Wrapper, command_lines, set_up

HEADER = """/* The functions that an ordinary call of the shim runs. Side by side, they cost few page faults.
   `make hot-code` writes this file. A name that no longer exists does no harm. */"""


def functions_run(valgrind: str, wrapper: Wrapper, directory: Path) -> set[str]:
    """Returns the symbols of the Rust functions that one call runs before it execs nvcc."""
    profile = directory / "profile"
    tool = [valgrind, "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no", "--dump-before=execve"]
    command = [*tool, f"--callgrind-out-file={profile}", str(wrapper.program), *command_lines()[60]]
    subprocess.run(command, env=wrapper.environment, cwd=directory, check=True)
    return set(re.findall(r"^fn=((?:_ZN|_R)[^'\n]+|main$)", profile.with_suffix(".1").read_text(), re.MULTILINE))


def without_hashes(symbol: str) -> str:
    """Returns a pattern for the symbol that also matches it in another build, in either of Rust's manglings."""
    if symbol.startswith("_ZN"):
        return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)
    return re.sub(r"(Cs|B)[0-9A-Za-z]*?_", r"\1*_", symbol)


def main() -> int:
    valgrind = shutil.which("valgrind") or sys.exit("valgrind is not on PATH; install it")
    with tempfile.TemporaryDirectory() as scratch:
        shims = [
            wrapper for wrapper in set_up(Path(scratch), [Path(sys.argv[1]).resolve()]).values() if wrapper.is_shim
        ]
        symbols = {symbol for wrapper in shims for symbol in functions_run(valgrind, wrapper, Path(scratch))}
    # A pattern for a generic function of the standard library also matches its unused instances, so those come last.
    patterns = sorted(set(map(without_hashes, symbols)), key=lambda name: (is_generic(name), name))
    print(HEADER, "SECTIONS {", "  .text.hot : {", sep="\n")
    for pattern in patterns:
        print(f"    *(.text*.{pattern})")
    print("  }", "} INSERT AFTER .text;", sep="\n")
    return 0


def is_generic(pattern: str) -> bool:
    return pattern.startswith("_ZN") and "nvcc_shim" not in pattern


if __name__ == "__main__":
    sys.exit(main())
