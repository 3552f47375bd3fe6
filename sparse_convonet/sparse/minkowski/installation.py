"""Building MinkowskiEngine for this Python and torch, once, and installing it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from filelock import FileLock

from ...atomic import atomic_path
from ...errors import InputError
from ...machine import cores, free_memory
from . import source
from .shell import run

PIP_INSTALL = [sys.executable, "-m", "pip", "install"]
BYTES_PER_JOB = 5e9  # of memory, for one compiler


def install(cache: Path, cpu_only: bool = False, report: Callable[[str], None] = lambda _: None) -> Path:
    """Install the wheel that `cache` holds for this environment, building it if need be, and return its path."""
    cuda = None if cpu_only else cuda_target()
    folder = cache / build_name(cuda)
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "build.log"
    with FileLock(folder / "lock"):
        check_system()  # even a cached wheel needs OpenBLAS
        wheel = next(folder.glob("[!.]*.whl"), None) or _build(folder, cuda, log, report)
    report(f"Installing {wheel.name}")
    run("installing", [*PIP_INSTALL, "--no-deps", "--force-reinstall", wheel], log)
    run("importing", [sys.executable, "-c", "import MinkowskiEngine"], log)
    return wheel


def cuda_target() -> str | None:
    """The GPU architectures to build for, as in TORCH_CUDA_ARCH_LIST. None without CUDA torch and nvcc."""
    if not (torch.version.cuda and _nvcc()):
        return None
    cards = {"{}.{}".format(*torch.cuda.get_device_capability(card)) for card in range(torch.cuda.device_count())}
    if not (target := os.environ.get("TORCH_CUDA_ARCH_LIST") or ";".join(sorted(cards))):
        raise InputError("there is no GPU to build for: set TORCH_CUDA_ARCH_LIST (9.0 for an H100), or pass --cpu-only")
    return target


def build_name(cuda: str | None) -> str:
    """Everything that a wheel depends on."""
    recipe = zlib.crc32(repr((source.SHA256, _patches(cuda), cuda)).encode())
    processor = f"cuda{torch.version.cuda}" if cuda else "cpu"
    return f"{sysconfig.get_config_var('SOABI')}-torch{torch.__version__}-{processor}-{recipe:08x}"


def check_system() -> None:
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    headers = {"libopenblas-dev": "cblas.h", "python3-dev": "Python.h"}

    def lacks(header: str) -> bool:
        command = [*compiler, "-E", "-xc++", f"-I{sysconfig.get_path('include')}", "-include", header, os.devnull]
        return subprocess.run(command, capture_output=True).returncode != 0

    missing = [name for name in headers if lacks(headers[name])] if shutil.which(compiler[0]) else ["g++", *headers]
    if missing:
        raise InputError(f"MinkowskiEngine needs system packages. On Debian or Ubuntu: apt install {' '.join(missing)}")


def _patches(cuda: str | None) -> list[source.Patch]:
    return source.PATCHES + (source.CUDA_PATCHES if cuda else [])


def _build(folder: Path, cuda: str | None, log: Path, report: Callable[[str], None]) -> Path:
    log.write_text("")
    with TemporaryDirectory() as temporary:
        report(f"Fetching MinkowskiEngine {source.VERSION}")
        tree, tools = source.fetch(Path(temporary), log), Path(temporary, "tools")
        source.patch(tree, _patches(cuda))
        run("fetching the tools for", [*PIP_INSTALL, f"--target={tools}", "ninja", "setuptools>=77"], log)

        report(f"Compiling for {f'CUDA {cuda}' if cuda else 'the CPU'}, which takes minutes: {log}")
        environment = _environment(tools, cuda)
        options = ["--blas=openblas", "--force_cuda" if cuda else "--cpu_only"]
        run("compiling", [sys.executable, "setup.py", "bdist_wheel", *options], log, cwd=tree, env=environment)

        built = next(tree.glob("dist/*.whl"))
        with atomic_path(folder / built.name) as partial:
            shutil.copy(built, partial)
    return folder / built.name


def _environment(tools: Path, cuda: str | None) -> dict[str, str]:
    jobs = max(1, min(cores(), int(free_memory() / BYTES_PER_JOB)))
    environment = {"MAX_JOBS": str(jobs), **os.environ}
    searched = {"PATH": [tools / "bin"], "PYTHONPATH": [tools]}
    if cuda:
        # nvcc may be a script, so it is asked for its toolkit. Torch's wheels supply what a small toolkit lacks.
        steps = subprocess.getoutput(f"{shlex.quote(str(_nvcc()))} --dryrun -E -x cu {os.devnull}")
        toolkit, wheels = Path(re.findall("_HERE_=(.*)", steps)[0]).parent, Path(torch.__file__).parents[1] / "nvidia"
        environment |= {"CUDA_HOME": str(toolkit), "TORCH_CUDA_ARCH_LIST": cuda}
        searched["CPLUS_INCLUDE_PATH"] = [toolkit / "include", toolkit / "include/cccl", *wheels.glob("*/include")]
        searched["LIBRARY_PATH"] = list(wheels.glob("*/lib"))
    for name, folders in searched.items():
        environment[name] = os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))
    return environment


def _nvcc() -> str | None:
    """Where torch would look for it."""
    home = os.environ.get("CUDA_HOME")
    return shutil.which("nvcc", path=f"{home}/bin" if home else f"{os.environ['PATH']}:/usr/local/cuda/bin")
