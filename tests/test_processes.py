"""Signals and forks."""

import signal
import subprocess
import sys
from multiprocessing import get_context
from threading import Event

import pytest
import torch

from sparse_convonet.sparse import load_engine, side_by_side

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")

# A write is under way, a thread will not end, and the interrupt is dropped: by a finaliser, or by a bare `except`.
# Or it is never raised, because the main thread stays in C.
PROGRAM = """
import hashlib, os, pathlib, sys, threading, time
from sparse_convonet import atomic, cli
from sparse_convonet.cli import interrupts

class Finalised:
    def __del__(self):
        os.kill(os.getpid(), self.number)
        time.sleep(60)

def command(how: str, number: int):
    interrupts.GRACE, Finalised.number = 0.05 if how in ("except", "busy") else 600, number
    threading.Thread(target=time.sleep, args=[600]).start()
    with atomic.atomic_path(pathlib.Path("a.ply")) as temporary:
        temporary.touch()
        if how == "busy":
            threading.Timer(0.2, os.kill, [os.getpid(), number]).start()
            hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
        try:
            Finalised() if how == "finaliser" else Finalised.__del__(Finalised)
        except BaseException:
            if how == "plain":
                raise
        time.sleep(600)

cli.run(command)
"""


@posix
@pytest.mark.parametrize(
    ("how", "number"),
    [("finaliser", signal.SIGINT), ("except", signal.SIGINT), ("plain", signal.SIGTERM), ("busy", signal.SIGTERM)],
)
def test_a_signal_always_ends_a_command_and_leaves_nothing(tmp_path, how, number):
    program = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{PROGRAM}"
    command = [sys.executable, "-c", program, how, str(int(number))]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr.strip(), [*tmp_path.iterdir()]) == (128 + number, "", [])


def test_an_interrupt_does_not_wait_for_running_jobs():
    started, release = Event(), Event()
    with pytest.raises(KeyboardInterrupt), side_by_side(1) as pool:
        running, waiting = pool.submit(lambda: (started.set(), release.wait(60))), pool.submit(int)
        started.wait()
        raise KeyboardInterrupt
    assert running.running() and waiting.cancelled()
    release.set()


def activated(features):
    return load_engine("native", torch.device("cpu")).activate(torch.from_numpy(features).exp()).numpy()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.threaded
def test_a_fork_of_a_process_that_has_used_its_threads_still_works():
    features = torch.randn(8000, 16).numpy()
    expected = activated(features)
    with get_context("fork").Pool(1) as pool:
        assert pool.apply_async(activated, [features]).get(120) == pytest.approx(expected, abs=1e-4)
    assert torch.get_num_threads() == 2
