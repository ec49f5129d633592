"""One agent, by default `dqn-snake-any`, on many boards, and `greedy` where few games are won."""

import sys
from typing import Any

import numpy as np

import snake_zoo

GAMES, MOST_GAMES = 200, 1000
UNSEEN = {"count": MOST_GAMES, "seed": 1_000_000}
SIZES = range(9, 16)  # floors of 7 to 13
ODD = [(rows, columns) for rows in SIZES for columns in SIZES if rows % 2 or columns % 2]
BOARDS: dict[str, dict[str, Any]] = {
    "8x8 floor": {"size": 10},
    "20x20 floor": {"size": 22},
    "30x30 floor": {"size": 32},
    "2x2 blocks, size 16, 15% wall": {"levels": UNSEEN | {"size": 16, "walls": 0.15, "block": 2}},
    "the 40 floors of 7 to 13 with an odd side": {"levels": ODD},
    "single cells, size 12, 6% wall": {"levels": UNSEEN | {"size": 12, "walls": 0.06}},
    **{f"`{name}`": {"level": name} for name in ("pillars", "donut", "rooms")},
}


def main(name: str) -> None:
    print("| Board | Wins | Share of the fruits | Steps a fruit | `greedy`'s share |")
    print("|---|---:|---:|---:|---:|")
    for label, board in BOARDS.items():
        env, count = board | {"start": "fixed"}, GAMES if "size" in board else MOST_GAMES
        games = snake_zoo.evaluate(name, count, env=env)
        fruits = games.task.most_scores(range(count))
        greedy = ""
        if games.won.mean() < 0.5:
            greedy = f"{np.mean(snake_zoo.evaluate('greedy', count, env=env).scores / fruits):.1%}"
        share, pace = np.mean(games.scores / fruits), games.lengths.sum() / games.scores.sum()
        print(
            f"| {label} | {games.won.mean():.1%} | {share:.1%} | {pace:.1f} | {greedy} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "dqn-snake-any")
