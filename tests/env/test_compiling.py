"""Compiled code: its cache, its absence, and what may reach it."""

import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from numba.core.errors import TypingError

import snake_env
from snake_env import rules
from snake_env.jit import holding
from snake_env.observations import OBSERVERS

CALLER = """
from snake_env.jit import compiled
from snake_env.rules import direction_of
@compiled
def turn():
    return direction_of(0, 1, False)
"""
CALL = "import caller; print(caller.turn(), sum(caller.turn.stats.cache_hits.values()))"
PLAY = """
import hashlib, warnings, gymnasium, numpy as np, snake_env
from snake_env.observations import OBSERVERS
warnings.simplefilter("error", RuntimeWarning)
digest, rng = hashlib.sha256(), np.random.default_rng(0)
levels = [(6, 20), "rooms", {"count": 3, "size": [8, 10], "walls": 0.2}, {"count": 2, "block": 2}]
for observation in OBSERVERS:
    keywords = {"observation": observation, "levels": levels, "start": "random"}
    env = gymnasium.make("Snake-v0", **keywords)
    envs = gymnasium.make_vec("Snake-v0", 2, autoreset_mode="SameStep", **keywords)
    env.reset(seed=2**64 - 1, options={"level": 1, "food": (2, 3)})
    envs.reset(seed=1)
    for step in range(40):
        seen, *rest = env.step(rng.choice(np.flatnonzero(env.action_masks())) if step else 0)
        digest.update(seen.tobytes() + repr(rest).encode())
        if rest[1] or rest[2]:
            env.reset()
        digest.update(b"".join(a.tobytes() for a in envs.step(rng.integers(3, size=2))[:4]))
print(digest.hexdigest())
"""


@pytest.fixture(autouse=True)
def cache_beside_the_source(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)


@pytest.fixture
def copied_package():
    Path("caller.py").write_text(CALLER)
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(snake_env.__file__).parent, Path("snake_env"), ignore=ignore)


def test_an_edit_in_another_file_never_runs_stale_code(python, copied_package):
    assert [python(CALL), python(CALL)] == ["3 0", "3 1"]
    codes = copied_package / "codes.py"
    codes.write_text(codes.read_text().replace("(0, 3, 1)", "(0, 1, 3)"))
    assert python(CALL, PYTHONDONTWRITEBYTECODE="1") == "1 0"


def test_it_runs_where_no_cache_can_be_written(python, copied_package):
    Path("__pycache__").touch()  # a file in the way stops root too
    nowhere = str(Path("__pycache__").resolve())
    assert python(CALL, HOME=nowhere, XDG_CACHE_HOME=nowhere) == "3 0"


def test_damaged_cache_files_are_replaced(python):
    Path("caller.py").write_text(CALLER)
    code = """
import importlib, pathlib, caller
def hits():
    assert importlib.reload(caller).turn() == 3
    return sum(caller.turn.stats.cache_hits.values())
hits()
for pattern in ("*.nbi", "*.nbc"):
    for damage in (lambda data: b"", lambda data: data[:-30], lambda data: bytes(len(data))):
        (path,) = pathlib.Path("__pycache__").glob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        print(hits(), hits())
"""
    assert python(code).splitlines() == ["0 1"] * 6


def test_it_runs_when_writing_the_cache_fails(python):
    pytest.importorskip("resource")
    Path("caller.py").write_text(CALLER)
    full_disk = "import caller, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); "
    assert python(full_disk + CALL) == "3 0"
    assert not list(Path("__pycache__").glob("*.nb*"))


def test_plain_python_plays_the_same_games_without_a_warning(python, capsys):
    exec(PLAY, {})
    assert python(PLAY, NUMBA_DISABLE_JIT="1") == capsys.readouterr().out.strip()


def through_read_only_buffers(env):
    """As joblib and Ray deliver large arrays."""
    buffers = []
    data = pickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    shared = [bytes(buffer.raw()) for buffer in buffers]
    return pickle.loads(data, buffers=shared), shared


@pytest.mark.parametrize("observation", OBSERVERS)
@pytest.mark.parametrize("vector", [False, True])
def test_an_env_that_arrives_read_only_continues_identically(observation, vector):
    keywords = {"observation": observation, "frame_stack": 2, "levels": [6, 7]}
    env = gymnasium.make("Snake-v0", **keywords)
    if vector:
        env = snake_env.VectorFrameStack(gymnasium.make_vec("Snake-v0", 3, **keywords), 2)
    env.reset(seed=0)
    twin, shared = through_read_only_buffers(env)
    before = [bytearray(buffer) for buffer in shared]
    action = [1, 1, 1] if vector else 1
    for _ in range(3):
        assert data_equivalence(twin.reset(), env.reset(), exact=True)
        assert data_equivalence(twin.step(action), env.step(action), exact=True)
    assert shared == before


def test_a_large_batch_continues_in_a_joblib_worker_that_has_stepped_a_small_one(python):
    pytest.importorskip("joblib")
    code = """
import gymnasium, joblib, snake_env
def step(envs):
    return envs.step([1] * envs.num_envs)[0]
with joblib.Parallel(2) as parallel:
    for count in (2, 4096):
        envs = gymnasium.make_vec("Snake-v0", count)
        envs.reset(seed=0)
        results = parallel(joblib.delayed(step)(envs) for _ in range(4))
        print((results == step(envs)).all())
"""
    assert python(code).split() == ["True", "True"]


def test_a_bound_call_checks_the_arrays_that_it_holds_and_takes_only_numbers():
    env = gymnasium.make("Snake-v0")
    env.reset(seed=0)
    masks = np.zeros((1, 3), bool)
    masks.flags.writeable = False
    with pytest.raises(TypingError, match="readonly"):
        holding(rules.write_action_masks, env.games.state, masks)
    with pytest.raises(TypeError):
        holding(rules.step_first, env.games.state, examples=(0,))(masks)
