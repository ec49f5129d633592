import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import settings

os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
# A shell's background job ignores Ctrl-C, and the processes that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start():
    """Start a process that is killed when the test ends."""
    processes = []

    def start(*command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([str(word) for word in command], **pipes | options))
        return processes[-1]

    yield start
    for process in reversed(processes):
        process.kill()
        process.wait()


@pytest.fixture
def start_zoo(start):
    return lambda *words, **options: start(sys.executable, "-m", "snake_zoo", *words, **options)


@pytest.fixture
def zoo(start_zoo):
    """Run `snake-zoo`. Returns its output, or with `fails` its error message."""

    def zoo(*words, fails=False, **options):
        process = start_zoo(*words, **options)
        output, errors = process.communicate(timeout=400)
        assert "Traceback" not in errors, errors
        assert (process.returncode != 0) == fails, errors
        return errors if fails else output

    return zoo


@pytest.fixture
def python(start):
    def python(code, **variables):
        environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
        process = start(sys.executable, "-c", code, env=environment)
        output, errors = process.communicate(timeout=400)
        assert process.returncode == 0, errors
        return output.strip()

    return python


@pytest.fixture
def wait_for():
    def wait_for(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.02)
        return result

    return wait_for


@pytest.fixture
def program():
    def program(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return program
