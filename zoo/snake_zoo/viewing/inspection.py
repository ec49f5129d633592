"""What one trained agent can show of itself: pictures, its Q-table, and an SB3 model."""

from typing import Any

import numpy as np

from snake_agents.tabular.table import TableAgent
from snake_env.errors import InputError
from snake_zoo.runs.loading import ZooAgent
from snake_zoo.runs.run_folder import RunFolder
from snake_zoo.viewing.formats import Rows


def pictures(agent: ZooAgent) -> dict[str, bytes]:
    """PNG files by name."""
    from snake_zoo.viewing import plots

    if agent.folder is None:
        raise InputError(f"{agent.name} was not trained, so it has nothing to plot")
    rows, score_name = RunFolder(agent.folder).read_metrics(), agent.env.score_name
    levels = {key: value for key, value in agent.env.exact(agent).items() if key == "optimum"}
    figures = {
        "curves": plots.learning_curves(agent.env.id, score_name, {agent.name: [rows]}, levels)
    }
    if any("predicted_q" in row for row in rows):
        figures["diagnostics"] = plots.diagnostics(agent.name, score_name, rows)
    if agent.env.grid() is not None:
        lake: Any = agent.make_env().unwrapped
        figures["policy"] = plots.lake_policy(
            agent.name, lake.desc, agent.policy.values(np.arange(lake.desc.size))
        )
    return {f"{name}.png": plots.to_png(figure) for name, figure in figures.items()}


def q_table(agent: ZooAgent) -> Rows:
    """Empty unless the agent is a table."""
    if not isinstance(agent.policy, TableAgent):
        return []
    names = agent.env.action_names(agent.policy.q.shape[1])
    return [
        {"state": str(state)}
        | {name: f"{value:.4f}" for name, value in zip(names, values, strict=True)}
        | {"best": names[values.argmax()] if np.ptp(values) else "-"}
        for state, values in enumerate(agent.policy.q)
    ]
