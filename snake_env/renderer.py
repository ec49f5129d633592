"""The three render modes. pygame loads only when a picture is asked for."""

import math
import warnings
from typing import TYPE_CHECKING, Any

from snake_env.checks import one_of
from snake_env.codes import OUTCOME_NAMES
from snake_env.games import Games

if TYPE_CHECKING:
    from snake_env.window import Window

RENDER_METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 12}
MAX_GAMES_IN_WINDOW = 16
_HEAD_LETTERS = "^>v<"


def checked_mode(mode: str | None) -> str | None:
    one_of("render_mode", mode, [None, *RENDER_METADATA["render_modes"]])
    return mode


class Renderer:
    def __init__(self) -> None:
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_window": None}  # a copy opens its own window

    def render(self, games: Games, mode: str | None, fps: float) -> tuple[Any, ...] | None:
        if mode == "ansi":
            return tuple([_as_text(games, index) for index in range(games.count)])
        if checked_mode(mode) is None:
            warnings.warn("render() does nothing without a render_mode.", stacklevel=3)
            return None
        from snake_env import drawing, window

        if mode == "rgb_array":
            return tuple(drawing.to_array(drawing.draw(games, i)) for i in range(games.count))
        if self._window is None:
            if not window.has_display():
                warnings.warn(window.NO_DISPLAY + ' Use render_mode="rgb_array".', stacklevel=3)
            self._window = window.Window("Snake")
        shown = min(games.count, MAX_GAMES_IN_WINDOW)
        across = math.ceil(math.sqrt(shown))
        self._window.show(drawing.tile([drawing.draw(games, i) for i in range(shown)], across))
        self._window.keys_pressed()
        self._window.tick(fps)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None


def _as_text(games: Games, index: int) -> str:
    records = games.state.games
    heading, level = records["heading"][index], records["level"][index]
    fruits, outcome = records["fruits"].item(index), OUTCOME_NAMES[records["outcome"][index]]
    letters = f".*{_HEAD_LETTERS[heading]}o#"  # by cell code
    text = games.state.grids[index].tobytes().decode().translate(letters)
    height, width = games.boards.sizes[level].tolist()
    stride = games.boards.walls.shape[2]
    rows = [text[start : start + width] for start in range(0, height * stride, stride)]
    ending = "" if outcome == "playing" else f" ({outcome})"
    return "\n".join([*rows, f"fruits: {fruits}{ending}", ""])
