import csv
import functools
import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import psutil
import pytest
from PIL import Image

import snake_agents
import snake_zoo
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED, RECIPES
from snake_zoo.comparing import executors, sources
from snake_zoo.comparing.entries import make_entries
from snake_zoo.comparing.worker import Failed, Worker
from snake_zoo.runs.recipe import read_recipe
from snake_zoo.runs.run_folder import RunFolder

HOSTILE_NAME = "=1+1 <script>document.title='owned'</script> $\\frac$ [/bold]"
PLAYER = """
import numpy as np

class Straight:
    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return np.zeros(len(observation), int), None

class Broken:
    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return 0

class Needy(Straight):
    def __init__(self, path): ...
"""
FAR_LEARNER = """
import gymnasium
from gymnasium.envs.toy_text import FrozenLakeEnv

class Rink(FrozenLakeEnv): ...

gymnasium.register("Rink-v0", "far:Rink", max_episode_steps=20)

def learn(make_env, seed):
    from lab.moves import RIGHT
    env = make_env()
    while True:
        env.reset(), env.step(RIGHT)
        yield lambda state: RIGHT

learn.env_keywords = {"id": "Rink-v0"}
"""
QUICK = {"steps": 2000, "episodes": 5, "out": "out"}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def test_the_tour(zoo):
    small = ["env.size=6", "env.max_idle_steps=20", "evaluation.count=2", "evaluation.episodes=5"]
    settings = [word for setting in small for word in ("--set", setting)]
    output = zoo("compare", "--steps", 2000, "--episodes", 30, "--target-wins", 0.5, *settings)
    for text in ("sarsa-frozenlake", "0.7442", "sb3-dqn-snake", "random", "50% wins", "steps/s"):
        assert text in output
    assert max(map(len, output.splitlines())) <= 80
    trained = [row for row in read_csv("runs/compare/summary.csv") if row["agent"] != "random"]
    assert [(row["seeds"], bool(row["score_low"])) for row in trained] == [("5", True)] * 3
    assert len(list(Path("runs/compare").glob("curves-*.png"))) == 2
    assert Image.open("runs/compare/dqn-snake.gif").n_frames > 1


def test_intervals_reuse_and_the_page_in_a_browser(zoo, start, program):
    text = RECIPES["sarsa-classic"].read_text().replace("max_episode_steps = 10\n", "")
    Path("mine.toml").write_text(f"name = {json.dumps(HOSTILE_NAME)}\n{text}")
    words = [
        "compare",
        "sarsa-frozenlake",
        "mine.toml",
        "--seeds",
        5,
        "--steps",
        300_000,
        "--episodes",
        10,
        "--out",
        "out",
    ]
    found = json.loads(zoo(*words, "--json"))
    tuned = found["agents"][0]
    assert tuned["interval"][0] <= tuned["score"] <= tuned["interval"][1]
    assert tuned["steps_to_target"] <= 300_000
    assert found["duels"][0]["probability"] > 0.9
    assert [row["agent"] for row in read_csv("out/summary.csv")] == [
        "sarsa-frozenlake",
        f"'{HOSTILE_NAME}",
    ]
    assert len(read_csv("out/runs.csv")) == 10

    written = {path: path.stat().st_mtime_ns for path in Path("out").glob("*/*")}
    again = zoo(*words)
    assert HOSTILE_NAME in again
    assert "sarsa-frozenlake (seeds 0 to 4)" in " ".join(again.split())
    assert max(map(len, again.splitlines())) <= 80
    assert written == {path: path.stat().st_mtime_ns for path in Path("out").glob("*/*")}

    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--user-data-dir=profile",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    browser = start(program("chromium"), *flags, Path("out/report.html").resolve().as_uri())
    page = Page(browser.communicate(timeout=120)[0])
    assert {"snake-zoo comparison", HOSTILE_NAME, "agent.gamma"} <= set(page.texts)
    assert "script" not in dict(page.tags)
    sources = [attributes["src"][:14] for _, attributes in page.tags if "src" in attributes]
    assert sources == ["data:image/png", "data:image/gif", "data:image/gif"]


def test_your_own_agent_and_a_failure_that_loses_nothing_else(zoo):
    Path("mine.py").write_text(PLAYER)
    zoo("watch", "mine:Straight", "--record", "game.gif")
    assert Image.open("game.gif").n_frames == 5
    agents = ["mine:Broken", "mine:Straight", "sarsa-snake"]
    errors = zoo("compare", *agents, "--steps", 1000, "--episodes", 5, fails=True)
    assert "mine:Broken failed" in errors
    failed = {row["agent"]: row["failed"] for row in read_csv("runs/compare/summary.csv")}
    assert failed == dict(zip(agents, "100", strict=True))


def test_models_in_memory_and_trusted_zips():
    from stable_baselines3 import DQN

    model = DQN("MlpPolicy", "CartPole-v1", buffer_size=10, seed=0)
    model.save("model.zip")
    with pytest.raises(InputError, match="`trust=True`"):
        snake_zoo.compare(["model.zip"], env={"id": "CartPole-v1"})
    agents = {"live": model, "saved": "model.zip"}
    board = snake_zoo.leaderboard(agents, episodes=5, env={"id": "CartPole-v1"}, trust=True)
    live, saved = board.tasks["CartPole-v1"]
    assert live["mean_score"] == saved["mean_score"] > 5


def test_a_damaged_run_is_trained_again_beside_itself():
    first = snake_zoo.compare(["sarsa-classic"], seeds=2, **QUICK)
    damaged = Path(first.runs[0]["folder"], "run.json")
    damaged.write_text("")
    second = snake_zoo.compare(["sarsa-classic"], seeds=2, **QUICK)
    assert [run["reused"] for run in second.runs] == [False, True]
    assert (second.scores, damaged.read_text()) == (first.scores, "")
    assert "too few for a confidence interval" in " ".join(str(second).split())
    for name, start in {"a.pdf": b"%PDF", "a.json": b"{", "a.html": b"<!doctype"}.items():
        assert second.save(name).read_bytes().startswith(start)


def test_an_edit_to_a_learner_of_the_zoo_outdates_only_its_own_runs(python):
    shutil.copytree(Path(snake_agents.__file__).parent, "snake_agents")
    code = """
from pathlib import Path
import snake_agents, snake_zoo
from snake_zoo.comparing.sources import zoo_digest
from snake_zoo.kinds import KINDS

def digests():
    return [zoo_digest(KINDS[kind].code) for kind in ("tabular", "dqn", "sb3-dqn")]

assert Path(snake_agents.__file__).is_relative_to(Path.cwd())
for name in ("dqn/learner.py", "networks/q_network.py"):
    before = digests()
    with Path("snake_agents", name).open("a") as file:
        file.write("EDITED = True")
    print(*(int(old != new) for old, new in zip(before, digests())))
"""
    assert python(code).splitlines() == ["0 1 0", "0 1 1"]


def test_a_worker_with_other_code_is_refused(monkeypatch):
    monkeypatch.setattr(sources, "zoo_digest", lambda modules: "other")
    (failure,) = snake_zoo.compare(["sarsa-classic"], **QUICK).failures
    assert "other snake-zoo code" in failure


def test_a_comparison_of_the_first_release_is_left_whole():
    old = Path("out/sarsa-frozenlake-0123abcd-seed0")
    shutil.copytree(Path(__file__).with_name("format-1") / "tabular", old)
    before = {path: path.read_bytes() for path in old.iterdir()}
    found = snake_zoo.compare({"new": "sarsa-frozenlake", "old": old}, **QUICK)
    assert (list(found.scores), found.failures) == (["new", "old"], [])
    assert before == {path: path.read_bytes() for path in old.iterdir()}


def test_a_stopped_comparison_goes_on_where_it_was(zoo, start_zoo, wait_for):
    words = ["compare", "sarsa-snake", "--steps", 400_000, "--episodes", 5, "--out", "out"]
    process = start_zoo(*words, start_new_session=True)
    folder = RunFolder(wait_for(lambda: list(Path("out").glob("*/recipe.toml")))[0].parent)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert folder.read_metadata().status == "interrupted"
    first_row = folder.read_metrics()[0]
    zoo(*words)
    assert folder.is_finished()
    assert folder.read_metrics()[0] == first_row


def test_a_worker_is_asked_to_stop_without_a_signal_from_outside(wait_for):
    """Windows has no SIGTERM to send: terminating a process there ends it on the spot."""
    worker, folder = Worker(), RunFolder("out")
    job = functools.partial(snake_zoo.train, "sarsa-snake", out="out", minutes=5)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(worker.call, job)
        wait_for(folder.holds_run)
        worker.ask_to_stop()
        assert isinstance(call.exception(), Failed)
    worker.close()
    assert (folder.read_metadata().status, folder.has_checkpoint()) == ("interrupted", True)


def test_jobs_never_outnumber_the_cores_and_timed_ones_get_a_whole_core(monkeypatch):
    monkeypatch.setattr(
        executors, "cpu_count", lambda only_physical_cores: 8 >> only_physical_cores
    )
    asked = [(1000, 1, False), (None, 1, True), (3, 1, True), (None, 2, True), (None, 99, False)]
    assert [executors.room_for(*each) for each in asked] == [8, 4, 3, 2, 1]


def test_rivals_get_the_same_clock_and_evaluations():
    entries = make_entries(["dqn-snake", "sb3-dqn-snake", "sarsa-snake"], {}, {})
    assert len({entry.recipe.evaluation.model_dump_json() for entry in entries}) == 1
    assert {entry.recipe.clock for entry in entries} == {"learning"}


@pytest.mark.parametrize(
    "keywords", [{"seeds": 0}, {"target_wins": 95}, {"jobs": 0}, {"first_seed": -1}]
)
def test_a_mistake_names_its_keyword(keywords):
    with pytest.raises(InputError, match=f"`{next(iter(keywords))}`"):
        snake_zoo.compare(["sarsa-classic"], **keywords)


def test_a_dask_cluster_survives_a_killed_worker_and_shares_no_disk(start, start_zoo, wait_for):
    dask = [sys.executable, "-m", "dask"]
    quiet = {"stdout": None, "stderr": None}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", "scheduler.json", **quiet)
    wait_for(
        lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}")
    )
    address = json.loads(Path("scheduler.json").read_text())["address"]
    workers = []
    for home in (Path("first").resolve(), Path("second").resolve()):
        home.mkdir()
        own_disk = {"cwd": home, "env": os.environ | {"TMPDIR": str(home)}}
        workers.append(
            start(
                *dask, "worker", address, *local, "--nthreads", 1, "--no-nanny", **own_disk, **quiet
            )
        )

    Path("far.py").write_text(FAR_LEARNER)
    Path("lab").mkdir()
    Path("lab/moves.py").write_text("RIGHT = 2")
    words = ["--seeds", 2, "--minutes", 0.01, "--episodes", 5, "--set", "evaluation.episodes=5"]
    words += ["--scheduler", address, "--import", "far", "--out", "out"]
    process = start_zoo("compare", "sarsa-snake", "far:learn", *words)
    wait_for(lambda: list(Path("first").glob("*/*/recipe.toml")))
    psutil.Process(workers[0].pid).kill()
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    runs = read_csv("out/runs.csv")
    assert [(row["task"], row["seed"]) for row in runs] == [
        (task, seed) for task in ("Snake-v0", "Rink-v0") for seed in "01"
    ]
    assert [RunFolder(path).is_finished() for path in Path("out").glob("*-seed*")] == [True] * 4
    # A worker's first run, too, has its time for learning.
    assert min(float(row["steps"]) for row in runs) > 2000


def test_a_folder_does_not_shadow_a_recipe():
    shutil.copytree(PRETRAINED["sarsa-classic"], "sarsa-classic")
    assert (
        make_entries(["sarsa-classic"], {}, {})[0].recipe.agent
        == read_recipe("sarsa-classic").agent
    )


def test_a_class_that_needs_arguments_is_refused(zoo):
    Path("mine.py").write_text(PLAYER)
    assert "no arguments" in zoo("eval", "mine:Needy", fails=True)


def test_runs_are_not_reused_once_the_weights_that_they_started_from_have_changed():
    reused = []
    for seed in (0, 0, 1):
        shutil.rmtree("source", ignore_errors=True)
        snake_zoo.train("sarsa-frozenlake", seed, "source", steps=500, quiet=True)
        overrides = {"start_from": str(Path("source").resolve())}
        (run,) = snake_zoo.compare(["sarsa-frozenlake"], overrides=overrides, **QUICK).runs
        reused.append(run["reused"])
    assert reused == [False, True, False]
