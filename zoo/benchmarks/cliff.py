"""Sutton and Barto's Example 6.6, drawn to docs/images/cliff.png."""

from pathlib import Path

import gymnasium
import numpy as np
from matplotlib.figure import Figure

from snake_agents.config import TabularConfig
from snake_agents.learning import Budget
from snake_agents.tabular.exact import policy_return
from snake_agents.tabular.learner import TabularLearner
from snake_zoo.viewing.plots import COLOURS

SEEDS, EPISODES, GROUP = 20, 1000, 20


def main() -> None:
    env = gymnasium.make("CliffWalking-v1", max_episode_steps=1000)
    figure = Figure((11, 3.4), layout="constrained")
    curves, board = figure.subplots(1, 2)
    for colour, method in zip(COLOURS, ("sarsa", "q-learning"), strict=False):
        config = TabularConfig(method=method, gamma=1, alpha=0.1, epsilon=0.1)
        ends, returns, greedy = range(GROUP, EPISODES + 1, GROUP), [], []
        for seed in range(SEEDS):
            learner = TabularLearner(env, config, seed)
            for episodes in ends:
                learner.learn(Budget(episodes=episodes), 10**6)
                returns.append(learner.tally.take_means()["score"])
            greedy.append(policy_return(learner.model, learner.q.argmax(axis=1)))
        mean = np.reshape(returns, (SEEDS, -1)).mean(axis=0)
        curves.plot(ends, mean, color=colour, label=method)
        print(f"{method}: median greedy return {np.median(greedy):g}", end=", ")
        print(f"last 200 episodes while learning {mean[-10:].mean():.1f}")

        states, ended = [env.reset()[0]], False
        while not ended:
            state, _, terminated, truncated, _ = env.step(learner.agent().predict(states[-1])[0])
            states.append(state)
            ended = terminated or truncated
        rows, columns = np.divmod(states, 12)
        board.plot(columns, rows, "o-", color=colour, linewidth=2.5)

    curves.set(xlabel="episodes", ylabel="return while learning", ylim=(-120, 0))
    curves.legend(frameon=False)
    board.imshow(np.isin(np.arange(48), range(37, 47)).reshape(4, 12), cmap="Greys", vmax=2)
    board.text(5.5, 3, "the cliff", ha="center", va="center", color="white")
    board.set(title="greedy paths", xticks=[], yticks=[])
    figure.savefig(Path(__file__).parents[2] / "docs/images/cliff.png", dpi=90)


if __name__ == "__main__":
    main()
