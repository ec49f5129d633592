import csv
import json
import os
import shutil
import signal
import sys
from html.parser import HTMLParser
from pathlib import Path

import optuna
import psutil
import pytest
from PIL import Image

from snake_zoo.catalog import PRETRAINED, RECIPES
from snake_zoo.comparing.comparison import make_entries
from snake_zoo.comparing.executors import open_executor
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

class Terse:
    def predict(self, observation): ...
"""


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
    small = ["--set", "env.size=6", "--set", "env.max_idle_steps=20", "--set", "evaluation.count=2"]
    output = zoo("compare", "--steps", 8000, "--episodes", 30, *small)
    for text in (
        "sarsa-frozenlake",
        "0.7442",
        "sb3-dqn-snake",
        "random",
        "fruits",
        "wins",
        "steps/s",
    ):
        assert text in output
    assert "too few for a confidence interval" in output
    assert "[" not in output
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
    assert HOSTILE_NAME in zoo(*words)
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
    assert json.loads(zoo("eval", "mine:Straight", "--json"))["outcomes"] == {"wall": 1000}
    zoo("watch", "mine:Straight", "--record", "game.gif")
    assert Image.open("game.gif").n_frames == 5
    errors = zoo(
        "compare",
        "mine:Broken",
        "mine:Straight",
        "sarsa-snake",
        "--steps",
        1000,
        "--episodes",
        5,
        fails=True,
    )
    assert "mine:Broken failed" in errors
    assert [row["agent"] for row in read_csv("runs/compare/summary.csv")] == [
        "mine:Straight",
        "sarsa-snake",
    ]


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


def test_jobs_never_outnumber_the_cores():
    with open_executor(1000, 1, None) as many, open_executor(1000, 1000, None) as wide:
        assert many._max_workers <= os.cpu_count()
        assert wide._max_workers == 1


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

    process = start_zoo(
        "compare",
        "sarsa-snake",
        "--seeds",
        3,
        "--steps",
        150_000,
        "--episodes",
        5,
        "--scheduler",
        address,
        "--out",
        "out",
    )
    wait_for(lambda: list(Path("first").glob("*/recipe.toml")))
    psutil.Process(workers[0].pid).kill()
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    assert [row["seed"] for row in read_csv("out/runs.csv")] == ["0", "1", "2"]
    assert [RunFolder(path).is_finished() for path in Path("out").glob("*-seed*")] == [True] * 3


def test_tune_prunes_resumes_and_writes_the_best_recipe(zoo):
    search = '[search]\n"agent.gamma" = [0.0, 0.99]\n"agent.initial_value" = { low = 0, high = 1 }'
    Path("mine.toml").write_text(f"{RECIPES['sarsa-frozenlake'].read_text()}\n{search}")
    words = ["tune", "mine.toml", "--steps", 300_000, "--out", "study", "--json", "--trials"]
    early = json.loads(zoo(*words, 4))
    best = json.loads(zoo(*words, 16))
    assert best["score"] >= early["score"]
    assert read_recipe("study/best.toml").agent.gamma == best["settings"]["agent.gamma"] == 0.99

    trials = optuna.load_study(study_name="study", storage="sqlite:///study/study.db").trials
    assert len(trials) == 16
    assert len({trial.params["agent.initial_value"] for trial in trials}) > 2
    assert any(trial.state.name == "PRUNED" for trial in trials)
    assert "other settings" in zoo(*words, 17, "--set", "method=q-learning", fails=True)


def test_who_inherits_which_env_settings():
    def envs(names, **changes):
        overrides = {f"env.{key}": value for key, value in changes.items()}
        return [entry.env.keywords for entry in make_entries(names, {}, overrides)]

    assert envs(["dqn-classic", "hamiltonian"])[1] == {"observation": "planes"}
    assert envs(["dqn-snake-12", "solver"], observation="grid")[1] == {
        "observation": "planes",
        "size": 12,
    }
    assert envs([str(PRETRAINED["sarsa-snake"]), "greedy"], size=8)[0]["size"] == 8
    assert envs(["sarsa-snake", "greedy"], level=None)[1] == {"observation": "planes"}
    with pytest.raises(ValueError, match="did you mean 'size'"):
        envs(["random", "greedy"], sise=12)
    with pytest.raises(ValueError, match="only env"):
        make_entries(["greedy"], {}, {"gamma": 0.5})


def test_a_folder_does_not_shadow_a_recipe():
    shutil.copytree(PRETRAINED["sarsa-classic"], "sarsa-classic")
    assert make_entries(["sarsa-classic"], {}, {})[0].source == read_recipe("sarsa-classic")


@pytest.mark.parametrize(("name", "message"), [("Needy", "no arguments"), ("Terse", "state")])
def test_an_agent_that_cannot_be_called_is_refused(zoo, name, message):
    Path("mine.py").write_text(PLAYER)
    assert message in zoo("eval", f"mine:{name}", fails=True)
