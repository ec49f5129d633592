import json
import os
import pty
import subprocess
import time
from pathlib import Path

import numpy as np
import pygame
import pytest
from PIL import Image, ImageGrab
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from snake_env import codes, drawing
from snake_zoo.catalog import RECIPES
from snake_zoo.tasks import task_for
from snake_zoo.viewing.windows import HandGame, Turns


def test_list_prints_recipes_to_start_from(zoo):
    assert {*RECIPES, "solver"} <= {entry["name"] for entry in json.loads(zoo("list", "--json"))}
    Path("mine.toml").write_text(zoo("list", "sarsa-classic"))
    assert json.loads(zoo("train", "mine.toml", "--json"))["episodes"] == 100


def test_help_and_list_import_nothing_heavy(python):
    code = """
import sys
from snake_zoo.cli import app
app(["--help"], standalone_mode=False)
app(["list"], standalone_mode=False)
print({"numpy", "torch", "gymnasium"} & set(sys.modules))
"""
    assert python(code).endswith("set()")


def test_without_the_extra_it_prints_the_install_command(python):
    code = """
import sys
sys.modules["typer"] = None
from snake_zoo.__main__ import main
try:
    main()
except SystemExit as stop:
    print(stop)
"""
    assert python(code).endswith('pip install ".[zoo]"')


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train sarsa-frozen", "did you mean 'sarsa-frozenlake'"),
        ("train sarsa-classic --steps 5 --minutes 1", "not both"),
        ("eval ./nowhere", "no run folder"),
        ("eval nowhere:agent", "cannot import"),
        ("eval hamiltonian --set env.size=9", "even"),
        ("watch solver --record game.png", ".gif"),
        ("compare sarsa-snake --set env.observation=grid", "Discrete"),
        ("export greedy model.zip", "not a Stable-Baselines3 agent"),
        ("play", "no display"),
        ("watch sarsa-frozenlake", "--record"),
    ],
)
def test_a_mistake_gets_one_message(zoo, words, message):
    hidden = ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    assert message in zoo(*words.split(), fails=True, env=environment)


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(start_zoo):
    words = ["train", "sarsa-snake", "--steps", 30_000]
    plain = start_zoo(*words, "--tensorboard", "board").communicate()[1]
    assert "\x1b" not in plain
    assert all(text in plain for text in ("100%", "score", "steps/s", "left"))
    assert len(EventAccumulator("board").Reload().Scalars("score")) > 20

    terminal, its_end = pty.openpty()
    process = start_zoo(
        *words, stderr=its_end, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    )
    shown = b""
    while b"100%" not in shown:
        shown += os.read(terminal, 4096)
    assert "━".encode() in shown
    assert process.wait() == 0


def test_plot_draws_the_policy_and_prints_the_table(zoo):
    output = zoo("plot", "sarsa-frozenlake", "--out", "out")
    assert output.count("\n") > 16
    assert [Image.open(path).width > 500 for path in Path("out").iterdir()] == [True, True]


def test_leaderboard(zoo):
    words = ["leaderboard", "random", "solver", "--episodes", 30, "--set", "env.size=6"]
    lines = zoo(*words).splitlines()
    assert lines[0] == "### Snake-v0, size=6"
    assert [line.split()[1] for line in lines if "scripted" in line] == ["solver", "random"]
    assert any(line.startswith("| solver | 100.00% [88.65%, 100.00%]") for line in lines)
    assert max(map(len, lines)) <= 80


def test_two_quick_key_presses_both_count_and_a_reversal_does_not():
    turns = Turns(codes.UP)
    for direction in (codes.DOWN, codes.LEFT, codes.LEFT, codes.DOWN):
        turns.press(direction)
    assert [turns.next_direction() for _ in range(3)] == [codes.LEFT, codes.DOWN, codes.DOWN]


def test_a_turn_straight_after_a_restart_counts():
    game = HandGame(task_for(), seed=0)
    game.press(pygame.K_UP)
    while game.running:
        game.step()
    for key in (pygame.K_r, pygame.K_RIGHT):
        game.press(key)
    assert game.running
    game.step()
    assert game.env.unwrapped.games.state.grids.reshape(10, 10)[4, 6] == codes.HEAD


@pytest.fixture
def desktop(start, start_zoo, program, wait_for):
    """Opens a `snake-zoo` window on a real X server."""
    # Without -noreset, the server restarts after each screenshot and may turn the window away.
    server = start(program("Xvfb"), "-displayfd", 1, "-noreset", "-screen", 0, "800x700x24")
    display = ":" + server.stdout.readline().strip()
    environment = os.environ | {"DISPLAY": display, "SDL_VIDEODRIVER": "x11"}

    def xdotool(*words):
        return subprocess.run(
            [program("xdotool"), *words], env=environment, capture_output=True, text=True
        ).stdout

    class Desktop:
        def open(self, *words):
            self.process = start_zoo(*words, env=environment)
            wait_for(lambda: self.look().any() or self.process.poll() is not None)
            assert self.process.poll() is None, self.process.stderr.read()
            window = (
                xdotool("mousemove", "300", "300", "getmouselocation").split("window:")[1].strip()
            )
            xdotool("windowmove", "--sync", window, "0", "0", "windowfocus", "--sync", window)
            wait_for(lambda: self.look()[2, 2].any(), 20)

        def press(self, *keys):
            xdotool("key", *keys)

        def look(self):
            return np.array(ImageGrab.grab((0, 0, 400, 432), xdisplay=display))

        def still(self):
            before = self.look()
            time.sleep(0.5)
            return np.array_equal(before, self.look())

    return Desktop()


def test_play_in_a_real_window(desktop, wait_for):
    def crash_at(row, column):
        return (
            tuple(desktop.look()[drawing.BAR_HEIGHT + int(40 * row), int(40 * column)])
            == drawing.WIN_COLOUR
        )

    desktop.open("play", "--seed", 0, "--speed", 5)
    assert desktop.still()
    desktop.press("a", "Down")  # a U-turn within one step
    wait_for(lambda: crash_at(9.2, 4.5), 20)
    desktop.press("r", "Right")
    wait_for(lambda: crash_at(4.5, 9.2), 20)
    desktop.press("q")
    assert desktop.process.wait(20) == 0


def test_watch_in_a_real_window(desktop, wait_for):
    desktop.open("watch", "sarsa-snake", "--speed", 4)
    wait_for(lambda: not desktop.still(), 20)
    desktop.press("space")
    wait_for(desktop.still, 20)
    paused = desktop.look()
    desktop.press("Right")
    wait_for(lambda: not np.array_equal(paused, desktop.look()), 20)
    wait_for(desktop.still, 20)
    desktop.press("Escape")
    assert desktop.process.wait(20) == 0
