"""Where runs execute: in processes on this machine, or on a Dask cluster. Both are `Executor`s."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from joblib import cpu_count

from snake_env.errors import InputError

CONNECT_SECONDS = 10


class LocalExecutor(ThreadPoolExecutor):
    """A new process for each task: each pays the same start-up, and a crash takes only its own."""

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(_in_new_process, task, *arguments, **keywords)


@contextlib.contextmanager
def open_executor(jobs: int | None, threads: int, scheduler: str | None) -> Iterator[Executor]:
    """At most `jobs` local tasks at once, and never more than the cores hold at `threads` each."""
    if scheduler is None:
        room = max(1, cpu_count() // threads)
        executor = LocalExecutor(min(jobs or room, room))
        try:
            yield executor
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            for process in multiprocessing.active_children():
                process.terminate()  # a run answers with a checkpoint
            executor.shutdown()
        return
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _in_new_process(task: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _become_worker) as pool:
        try:
            return pool.submit(task, *arguments, **keywords).result()
        except BrokenProcessPool:
            raise RuntimeError("its process was killed") from None


def _become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C stops
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"  # until a recipe asks for more

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)  # an orphan would hold its run folder's lock

    threading.Thread(target=end_with_parent, daemon=True).start()
