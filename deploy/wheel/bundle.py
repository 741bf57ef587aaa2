"""Usage: bundle.py PREFIX BUILD. Makes an installed prefix need only the C and C++ runtimes.

Debian's archives of protobuf and Abseil cannot be linked into a shared library, so the shared ones
are copied in. Each gets a private soname. Those that enter an engine's process also get private
symbol names: the loader would else bind them to any gRPC, protobuf or OpenSSL that the engine has
loaded globally. RTLD_DEEPBIND is no substitute, because it breaks a preloaded malloc.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from licences import copy_licences

RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so")


def output_of(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment)


def libraries_of(files: Iterable[Path]) -> dict[str, Path]:
    """All that the files load, directly or not, by soname."""
    listing = output_of("ldd", *files)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"cannot bundle {missing[0]}: it is not installed; run `make clean` and try again")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}


def symbols_of(libraries: Iterable[Path]) -> set[str]:
    listing = output_of("nm", "--dynamic", "--defined-only", *libraries)
    # Type A is a symbol version's own name.
    return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\s]+)", listing, re.MULTILINE))


def symbols_to_rename(in_engine: dict[str, Path]) -> set[str]:
    ours = symbols_of(path for name, path in in_engine.items() if not RUNTIME.match(name))
    return ours - symbols_of(path for name, path in in_engine.items() if RUNTIME.match(name))


def private_name(soname: str) -> str:
    return soname.replace(".so", "-tempod.so", 1)


def relink(file: Path, folder: Path, bundled: Iterable[str], renames: Path) -> None:
    needed = set(output_of("patchelf", "--print-needed", file).split()).intersection(bundled)
    if not needed and file.parent != folder:
        return
    output_of("patchelf", "--rename-dynamic-symbols", renames, file)
    flags = [word for name in needed for word in ("--replace-needed", name, private_name(name))]
    if flags:
        output_of("patchelf", *flags, file)
    search = [f"$ORIGIN/{os.path.relpath(each, file.parent)}" for each in (folder, folder.parent)]
    output_of("patchelf", "--set-rpath", ":".join(search), file)


def bundle(prefix: Path, build: Path) -> None:
    programs, libraries = sorted(prefix.glob("bin/*")), sorted(prefix.glob("lib/*.so*"))
    ours = {library.name for library in libraries}
    bundled = {
        name: path
        for name, path in libraries_of(programs + libraries).items()
        if name not in ours and not RUNTIME.match(name)
    }
    symbols = symbols_to_rename(
        {name: path for name, path in libraries_of(libraries).items() if name not in ours}
    )

    folder = prefix / "lib/bundled"
    folder.mkdir()
    for name, path in bundled.items():
        copy = shutil.copyfile(path, folder / private_name(name))
        output_of("patchelf", "--set-soname", copy.name, copy)
    with tempfile.TemporaryDirectory() as scratch:
        renames = Path(scratch, "renames")
        renames.write_text("".join(f"{name} {name}.tempod\n" for name in sorted(symbols)))
        for file in (*programs, *libraries, *folder.iterdir()):
            relink(file, folder, bundled, renames)
    copy_licences(bundled.values(), build, prefix / "share/tempod/licenses")


if __name__ == "__main__":
    bundle(Path(sys.argv[1]), Path(sys.argv[2]))
