"""The `snake-zoo` command. A mistake in the input gets one message; a bug, its traceback."""

import os
import sys
import time

STARTED = time.monotonic()  # --minutes counts from here
OPTIONAL_EXTRAS = {"distributed": "cluster", "tensorboard": "tensorboard"}
ZOO_MODULES = (
    *("cloudpickle", "filelock", "jinja2", "joblib", "matplotlib", "optuna", "PIL", "pydantic"),
    *("rich", "safetensors", "scipy", "stable_baselines3", "tomli_w", "torch", "typer"),
)


def main() -> None:
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")  # FrozenLake would open a sound device
    try:
        from snake_zoo.cli import app

        app(obj=STARTED, prog_name="snake-zoo")
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        extra = "zoo" if module in ZOO_MODULES else OPTIONAL_EXTRAS.get(module)
        if extra is None:
            raise
        sys.exit(
            f"This needs the {extra} extra ({module} is missing). In snake-zoo's folder, run:\n"
            f'    pip install ".[{extra}]"'
        )
    except Exception as error:
        from snake_agents.learning import Diverged
        from snake_env.errors import InputError
        from snake_zoo.cli import in_flags
        from snake_zoo.viewing.formats import printable

        if not isinstance(error, InputError | OSError | Diverged):
            raise
        sys.exit(printable(f"Error: {in_flags(str(error))}"))


if __name__ == "__main__":
    main()
