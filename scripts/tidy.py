"""Runs clang-tidy on each C and C++ file of ours, unless it has passed before as it now is.

Usage: tidy.py BUILD. A file is as it was if its flags, the headers of ours that it includes, the
checks and clang-tidy itself are.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-22"
PASSED = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "tempod-tidy")
# What includes are written as, where that is not their path.
SOURCES_OF = {
    "proto/tempod.pb.h": "proto/tempod.proto",
    "proto/tempod.grpc.pb.h": "proto/tempod.proto",
    "tempod.h": "client/include/tempod.h",
}


def with_headers(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        for name in re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.M):
            header = ROOT / SOURCES_OF.get(name, name)
            if header.is_file() and header not in files:
                files.append(header)
    return files


def flags_of(command: str) -> list[str]:
    # clang cannot read g++'s precompiled headers. Without them, it also finds a missing include.
    return shlex.split(re.sub(r" -Winvalid-pch -include \S+| -o \S+ -c \S+$", "", command))[1:]


def findings_in(source: Path, flags: list[str], version: str) -> str:
    checks = [f for folder in source.parents if (f := folder / ".clang-tidy").is_file()]
    texts = [version, *flags, *(file.read_text() for file in checks + with_headers(source))]
    key = hashlib.sha256(json.dumps(texts).replace(str(ROOT), "").encode()).hexdigest()
    if (PASSED / key).exists():
        return ""
    run = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if run.returncode != 0:
        return run.stdout or f"{source}: {run.stderr}\n"
    (PASSED / key).touch()
    return ""


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    version = subprocess.check_output([TIDY, "--version"], text=True).strip().splitlines()[0]
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): flags_of(entry["command"]) for entry in entries}
    # .cu files are compiled with nvcc's flags, which clang cannot read; nvcc's warnings cover them.
    ours = [f for f in commands if f.suffix in (".c", ".cc") and not f.is_relative_to(build)]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = list(pool.map(lambda file: findings_in(file, commands[file], version), ours))
    print(*found, f"clang-tidy passed {found.count('')} of {len(ours)} files", sep="")
    return 1 if any(found) or not ours else 0


if __name__ == "__main__":
    sys.exit(main())
