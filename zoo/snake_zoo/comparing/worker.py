"""A process that runs one call after another, and both ends of the pipes to it.

Unlike multiprocessing's, it never imports the user's script, it may be started by a Dask worker,
and it is asked to stop by closing its input, which works on Windows and when the parent dies.
"""

import contextlib
import faulthandler
import itertools
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any, TypeVar

from snake_agents.learning import Diverged
from snake_env.errors import InputError
from snake_zoo.comparing.sources import is_users_file

T = TypeVar("T")
# The parent decides what Ctrl-C stops, also while the imports run.
BOOT = f"""
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from {__name__} import serve
serve()
"""
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
CHECKPOINT_SECONDS = 20  # how long a run that was asked to stop may take to save itself

_replies: IO[bytes]  # in a worker, the pipe to its parent


class Failed(Exception):
    """A bug or a crash in a worker. The message has the traceback."""


class Worker:
    def __init__(self) -> None:
        # Ours to remove, since a worker that is killed cannot tidy up.
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", BOOT, self._scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self._calls: Any = self._process.stdin
        self._replies: Any = self._process.stdout

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[], T]) -> T:
        with contextlib.suppress(OSError):  # a dead worker shows below
            self._calls.write(pickle.dumps(pickle.dumps(function)))
            self._calls.flush()
        if not self._replies.peek(1).startswith(pickle.PROTO):
            last_words = self._replies.read().decode(errors="replace")
            raise Failed(_explain_death(last_words, self._process.wait()))
        reply: T | Exception = pickle.load(self._replies)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def ask_to_stop(self) -> None:
        with contextlib.suppress(OSError):
            self._calls.close()

    def close(self) -> None:
        self.ask_to_stop()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(CHECKPOINT_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
            self._replies.close()
            self._scratch.cleanup()


def serve() -> None:
    """The worker's main loop. What users' code prints goes to standard error."""
    global _replies
    incoming, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout, tempfile.tempdir = sys.stderr, sys.argv.pop()
    faulthandler.enable(_replies, all_threads=False)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, calls), daemon=True).start()
    while True:
        try:
            reply = pickle.dumps(pickle.loads(calls.get())())
        except KeyboardInterrupt:  # a run has written its checkpoint
            os._exit(1)
        except BaseException as error:
            reply = pickle.dumps(for_the_user(error))
        _replies.write(reply)
        _replies.flush()


def end_after(seconds: float | None) -> None:
    """End this worker then, even in compiled code that holds the interpreter's lock. Each call
    replaces the one before, and None calls it off."""
    faulthandler.cancel_dump_traceback_later()
    if seconds is not None:
        faulthandler.dump_traceback_later(seconds, exit=True, file=_replies)


def _listen(incoming: IO[bytes], calls: "queue.SimpleQueue[bytes]") -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(incoming))
    # A run answers this with a checkpoint; anything else ends at once. Raised from within, the
    # signal reaches the run's handler on Windows too.
    signal.raise_signal(signal.SIGTERM)
    deadline = time.monotonic() + CHECKPOINT_SECONDS
    while callable(signal.getsignal(signal.SIGTERM)) and time.monotonic() < deadline:
        time.sleep(0.05)
    os._exit(1)  # an orphan would hold its run folder's lock


def for_the_user(error: BaseException) -> Exception:
    """A mistake in the input gets one message, and a bug its traceback from the user's code on."""
    report = traceback.TracebackException.from_exception(error)
    users = list(itertools.dropwhile(lambda frame: not is_users_file(frame.filename), report.stack))
    if not users and isinstance(error, InputError | Diverged | OSError):
        return InputError(str(error))
    report.stack[:] = users or report.stack
    return Failed("".join(report.format()).rstrip())


def _explain_death(last_words: str, code: int) -> str:
    """`last_words` are what faulthandler wrote, if anything: a headline, then the stacks."""
    headline, *lines = last_words.splitlines() or [f"exit code {code}"]
    frames = [line for line in lines if '"' in line and is_users_file(line.split('"')[1])]
    if headline.startswith("Timeout"):
        waited = headline.removeprefix("Timeout (").removesuffix(")!").partition(".")[0]
        headline = (
            f"it was stopped after {waited} without an env step; a learner must step and yield"
        )
    else:
        headline = f"its process died ({headline})"
    return "\n".join([headline, *frames])
