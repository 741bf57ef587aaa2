"""Collects the licences of the code that a package carries, from the packages that own it.

Usage: licences.py BUILD FOLDER, for a package that bundles no library.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

HEADER_ONLY = [
    Path("/usr/include", header)
    for header in ("CLI/CLI.hpp", "nlohmann/json.hpp", "boost/math/distributions/students_t.hpp")
]
# In NVIDIA's toolkit, and in one that is put together from its Python packages.
CUDA_LICENCES = ("EULA.txt", "dist-info/nvidia_cuda_runtime*/licenses/License.txt")
COMMON = Path("/usr/share/common-licenses")


def ask_dpkg(*arguments: str) -> str:
    if not shutil.which("dpkg-query"):
        return ""
    return subprocess.run(["dpkg-query", *arguments], text=True, capture_output=True).stdout


def package_of(file: Path) -> str:
    # dpkg knows a file under /lib or under /usr/lib, whichever its package used.
    real = str(file.resolve())
    return ask_dpkg("--search", real, real.removeprefix("/usr")).partition(": ")[0]


def copy_package_licence(file: Path, folder: Path) -> str | None:
    package = package_of(file)
    name = package.partition(":")[0]
    licence = Path("/usr/share/doc", name, "copyright")
    if not name or not licence.exists():
        return None
    shutil.copyfile(licence, folder / f"{name}.txt")
    text = licence.read_text(errors="replace")
    for cited in re.findall(rf"{COMMON}/([\w.-]*\w)", text):
        if (COMMON / cited).exists():
            shutil.copyfile(COMMON / cited, folder / cited)
    source = ask_dpkg("--show", "--showformat=${source:Package} ${source:Version}", package)
    return f"{name}.txt (source package {source})"


def copy_cuda_licence(runtime: Path, folder: Path) -> str | None:
    for parent in runtime.resolve().parents[:3]:
        for pattern in CUDA_LICENCES:
            for licence in parent.glob(pattern):
                return shutil.copyfile(licence, folder / "cuda.txt").name
    return copy_package_licence(runtime, folder)


def copy_licences(libraries: Collection[Path], build: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    found = {file.name: copy_package_licence(file, folder) for file in (*libraries, *HEADER_ONLY)}
    cache = (build / "CMakeCache.txt").read_text()
    if cuda := re.search(r"^CUDA_cudart_static_LIBRARY:FILEPATH=(/.*)", cache, re.MULTILINE):
        found[Path(cuda[1]).name] = copy_cuda_licence(Path(cuda[1]), folder)

    lines = [f"{name}: {where or 'NOT FOUND'}\n" for name, where in sorted(found.items())]
    heading = "Others' code in this package."
    if libraries:
        heading += " patchelf has renamed the libraries and their symbols."
    (folder / "INDEX").write_text(f"{heading}\n\n{''.join(lines)}")
    if unknown := [name for name, where in found.items() if not where]:
        print(f"Add licences before you pass this package on: {' '.join(unknown)}", file=sys.stderr)


if __name__ == "__main__":
    copy_licences([], Path(sys.argv[1]), Path(sys.argv[2]))
