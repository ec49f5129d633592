"""The agent that plays by a Q-table."""

from typing import Any

from gymnasium import spaces

from snake_agents.agent import ValueAgent, discrete_size
from snake_env.codes import Array


class TableAgent(ValueAgent):
    def __init__(self, q: Array) -> None:
        super().__init__(spaces.Discrete(q.shape[0]), spaces.Discrete(q.shape[1]))
        self.q = q

    def values(self, observations: Array) -> Array:
        rows: Array = self.q[observations]
        return rows


def table_shape(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> tuple[int, int]:
    mend = 'use a DQN for this env, or on Snake set observation = "features"'
    return (
        discrete_size(observations, "a tabular agent's observations", mend),
        discrete_size(actions, "a tabular agent's actions", "choose another env"),
    )
