"""The methods by name, each as plain Python and as numba compiles that same function."""

import inspect
import re
import warnings
from typing import Any

import numba

from snake_agents.tabular.compiling import Method, compiled_method
from snake_agents.tabular.expected_sarsa import expected_sarsa
from snake_agents.tabular.n_step_sarsa import n_step_sarsa
from snake_agents.tabular.q_learning import q_learning
from snake_agents.tabular.sarsa import sarsa
from snake_agents.tabular.sarsa_lambda import sarsa_lambda
from snake_env.codes import Array
from snake_env.jit import holding

PLAIN: dict[str, Method] = {
    "sarsa": sarsa,
    "expected-sarsa": expected_sarsa,
    "n-step-sarsa": n_step_sarsa,
    "sarsa-lambda": sarsa_lambda,
    "q-learning": q_learning,
}
COMPILED = {name: compiled_method(method) for name, method in PLAIN.items()}


def compiled_for(name: str, env: Any, q: Array, examples: tuple[Any, ...]) -> Method | None:
    """The method on this env and table, to be called with arguments like the `examples`.

    None if an edit has put it beyond numba.
    """
    if numba.config.DISABLE_JIT:
        return None
    try:
        run = holding(COMPILED[name], env, q, examples=(examples,))
    except Exception as error:  # numba raises many kinds; a true bug comes back in plain Python
        places = re.findall(r'File "(.*tabular.*)", line (\d+)', str(error))
        where = "{}, line {}".format(*places[0]) if places else inspect.getfile(PLAIN[name])
        warnings.warn(
            f"numba cannot compile {where}, so {name} runs as plain Python, which is slow",
            stacklevel=2,
        )
        return None
    return lambda *rest: run(rest)
