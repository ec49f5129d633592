"""Where jobs run: in warm processes on this machine, or on a Dask cluster."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Self, TypeVar

from joblib import cpu_count

from snake_env.checks import whole_number
from snake_env.errors import InputError
from snake_zoo.comparing.worker import Failed, Worker

T = TypeVar("T")
CONNECT_SECONDS = 10


def room_for(jobs: int | None, threads: int = 1, timed: bool = False) -> int:
    """How many jobs run at once. Timed runs on one core's hyperthreads would slow each other."""
    if jobs is not None:
        whole_number("`jobs`", jobs, 1, 1_000_000)
    room = max(1, cpu_count(only_physical_cores=timed) // threads)
    return min(jobs or room, room)


class LocalPool:
    """Each worker keeps its imports from job to job, and a crash takes only the job that it had."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, tuple[Worker, str | None]] = {}  # with their owners, by thread
        self._lock, self._closed = threading.Lock(), False

    def submit(self, job: Callable[[], T], owner: str | None) -> Future[T]:
        """`owner` names the user's code in the job, if any. That may change anything in its
        process, so no one else's job follows it there."""
        return self._threads.submit(lambda: self._worker_for(owner).call(job))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock, contextlib.ExitStack() as closing:
            self._closed = True
            for worker, _owner in self._workers.values():
                worker.ask_to_stop()
                closing.callback(worker.close)
        self._threads.shutdown()

    def _worker_for(self, owner: str | None) -> Worker:
        with self._lock:
            if self._closed:
                raise Failed("it was stopped")
            worker, last_owner = self._workers.get(threading.get_ident(), (None, None))
            if worker and not (worker.is_alive and last_owner in (None, owner)):
                worker.close()
                worker = None
            worker = worker or Worker()
            self._workers[threading.get_ident()] = worker, owner
            return worker


@contextlib.contextmanager
def open_cluster(scheduler: str) -> Iterator[Executor]:
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def in_new_worker(job: Callable[[], T]) -> T:
    """For Dask, whose own workers must outlive a crash or a hang, and may hold older code."""
    with contextlib.closing(Worker()) as worker:
        return worker.call(job)
