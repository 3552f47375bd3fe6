"""MinkowskiEngine's last release, from 2021, and the changes that let today's tools build it."""

import os
import re
import sys
import tarfile
from pathlib import Path

from .shell import run

VERSION = "0.5.4"
SHA256 = "b1879c00d0b0b1d30ba622cce239886a7e3c78ee9da1064cdfe2f64c2ab15f94"

Patch = tuple[str, str, str]  # a glob of files, a regular expression, and what replaces it

THRUST = "execution_policy for_each iterator/zip_iterator reduce remove scan sequence sort transform tuple unique"
JOINED = """
broadcast_gpu broadcast_kernel convolution_gpu convolution_kernel convolution_transpose_gpu coordinate_map_gpu
coordinate_map_manager global_pooling_gpu gpu interpolation_gpu local_pooling_gpu local_pooling_transpose_gpu
math_functions_gpu pruning_gpu
"""
PREFETCH_TO = """
#if CUDART_VERSION >= 13000
#define PREFETCH_TO(device) cudaMemLocation{cudaMemLocationTypeDevice, device}, 0
#else
#define PREFETCH_TO(device) device
#endif"""

PATCHES: list[Patch] = [
    # setup.py starts by uninstalling. A build that fails must leave the installed copy in place.
    ("setup.py", r"(?m)^run_command\(.*\n", ""),
    # Python 3.10 moved Sequence.
    ("MinkowskiEngine/*.py", "import Sequence, namedtuple", "import Sequence\nfrom collections import namedtuple"),
    ("MinkowskiEngine/**/*.py", "from collections import Sequence", "from collections.abc import Sequence"),
    # Much of the build's time goes on debugging symbols, and on the torch.nn that these two headers bring.
    ("setup.py", r' CC_FLAGS \+= \["-O3"', r'\g<0>, "-g0"'),
    ("src/*.*", r"<torch/(extension|script)\.h>", "<torch/types.h>\n#include <torch/csrc/utils/pybind.h>"),
]
CUDA_PATCHES: list[Patch] = [
    # Thrust's headers no longer bring each other in, and CUDA 13 has no unary_function.
    ("src/*.cu", r"(?s)\A(?=.*thrust::)", "".join(f"#include <thrust/{name}.h>\n" for name in THRUST.split())),
    ("src/3rdparty/*.cuh", "#include <thrust/count.h>", "#include <thrust/execution_policy.h>\n\\g<0>"),
    ("src/coordinate_map_functors.cuh", r": public thrust::unary_function<[^{]*", ""),
    # CUDA 13's cudaMemPrefetchAsync takes a location and flags in place of a device.
    ("src/3rdparty/*.cuh", "#include <thrust/count.h>", rf"\g<0>{PREFETCH_TO}"),
    ("src/3rdparty/*.cuh", r"(cudaMemPrefetchAsync\(.*)dev_id", r"\1PREFETCH_TO(dev_id)"),
    # A bundled copy of NVTX, which only names one range for profilers, clashes with the toolkit's.
    ("src/3rdparty/*.cuh", r"#include <cudf/detail/nvtx/ranges.hpp>|CUDF_FUNC_RANGE\(\);", ""),
    # Making a shared_ptr of this unique_ptr finds both std's and cuda::std's __to_address. The deleter stays.
    ("src/3rdparty/*.cuh", r"std::unique_ptr<Self, std::function<void\(Self\*\)>>", "std::shared_ptr<Self>"),
    # nvcc spends a minute on torch's headers for each file, so the files that share no names are compiled as one.
    ("setup.py", rf'"({"|".join(JOINED.split())})\.cu",', ""),
    ("src/spmm.cu", r"\A", "".join(f'#include "{name}.cu"\n' for name in JOINED.split())),
    # Torch's wheels bring cuSPARSE under its versioned name alone, which is the same in CUDA 12 and 13.
    ("setup.py", '"cusparse"', '":libcusparse.so.12"'),
]

# `pip download` asks a source's build backend for metadata, which would run setup.py. This one copies PKG-INFO.
INERT_BACKEND = """
import os, shutil

class __legacy__:
    def prepare_metadata_for_build_wheel(folder, settings=None):
        os.mkdir(f"{folder}/MinkowskiEngine.dist-info")
        shutil.copy("PKG-INFO", f"{folder}/MinkowskiEngine.dist-info/METADATA")
        return "MinkowskiEngine.dist-info"
"""


def fetch(folder: Path, log: Path) -> Path:
    """The unpacked source. Pip fetches it, with the user's indexes and certificates, and checks its hash."""
    backend, requirement = folder / "inert" / "setuptools", folder / "requirement.txt"
    backend.mkdir(parents=True)
    (backend / "__init__.py").touch()
    (backend / "build_meta.py").write_text(INERT_BACKEND)
    requirement.write_text(f"MinkowskiEngine=={VERSION} --hash=sha256:{SHA256}")
    options = ["--no-deps", "--no-binary=:all:", "--use-pep517", "--no-build-isolation", f"--dest={folder}"]
    command = [sys.executable, "-m", "pip", "download", *options, f"--requirement={requirement}"]
    run("fetching", command, log, env=os.environ | {"PYTHONPATH": str(backend.parent)})
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return folder / f"MinkowskiEngine-{VERSION}"


def patch(source: Path, patches: list[Patch]) -> None:
    for files, old, new in patches:
        changes = 0
        for path in source.glob(files):
            text, count = re.subn(old, new, path.read_text("utf-8"))
            path.write_text(text, "utf-8")
            changes += count
        if not changes:
            raise RuntimeError(f"{files} holds no {old!r} to patch")
