"""Run the programs that docs/environment.md shows for other RL libraries.

    python zoo/benchmarks/libraries.py CLEANRL_CHECKOUT [NAME ...]

Each section that has a `pip install` is run as written, in a throwaway virtual environment of its
own that holds the base install and PyTorch.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TORCH = "torch==2.13.0"
LINES_SHOWN = 6
# Keeps Ray on the loopback address, with no usage report.
PRIVATE_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

Block = tuple[str, str]  # a language, "sh" or "py", and the code


def documented_programs() -> dict[str, list[Block]]:
    page = (ROOT / "docs/environment.md").read_text("utf-8")
    sections = re.findall(r"^### (.+?)\n(.*?)(?=^##+ |\Z)", page, re.DOTALL | re.MULTILINE)
    return {
        title.lower(): re.findall(r"```(sh|py)\n(.*?)```", text, re.DOTALL)
        for title, text in sections
        if "```sh\npip install" in text
    }


def run(blocks: list[Block], folder: Path, cleanrl: Path) -> subprocess.CompletedProcess[str]:
    """The result of the last block, or of the first that fails."""
    venv.create(folder / "venv", with_pip=True)
    (folder / "cleanrl").symlink_to(cleanrl)
    # Without this file in the home folder, Ray asks the clouds' metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    path = f"{folder / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | PRIVATE_RAY | {"PATH": path, "PYTHONPATH": ""}
    setup = "sh", f"pip install --no-compile {TORCH} && pip install {shlex.quote(str(ROOT))}"
    for language, code in [setup, *blocks]:
        command = ["bash", "-e"] if language == "sh" else ["env", f"HOME={folder}", "python"]
        result = subprocess.run(
            [*command, "-c", code], cwd=folder, env=variables, capture_output=True, text=True
        )
        if result.returncode:
            break
    return result


def main() -> None:
    programs = documented_programs()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cleanrl", type=Path, help="a checkout of github.com/vwxyzjn/cleanrl")
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(programs)}; all by default")
    arguments = parser.parse_args()
    if not (arguments.cleanrl / "cleanrl/dqn.py").is_file():
        parser.error(f"{arguments.cleanrl} holds no cleanrl/dqn.py")
    for unknown in set(arguments.names) - programs.keys():
        parser.error(f"{unknown} is not one of {', '.join(programs)}")

    failed = False
    for name in arguments.names or programs:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            result = run(programs[name], Path(folder), arguments.cleanrl.resolve())
        verdict = "FAILED" if result.returncode else "ran"
        print(f"## {name}: {verdict} in {time.monotonic() - started:.0f} s, installing included")
        print(*result.stdout.splitlines()[-LINES_SHOWN:], sep="\n", flush=True)
        if result.returncode:
            print(result.stderr, file=sys.stderr)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
