"""Runs the summariser against a real Ollama, through its own API and its OpenAI-compatible one.

It starts a private server on a free loopback port, with a tiny model that proves the protocol and
nothing about quality. Exits 1 if either API ends in the extractive fallback.

Usage: python benches/ollama_summary.py [PATH OF OLLAMA]
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import snapshot_download

HUB_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = "smollm2-test"
RECALL = Path(sys.executable).parent / "recall"
LOG = (
    "# Garden\n\n- We decided to use brass valves for the irrigation, because plastic ones cracked."
    "\n- The pump costs 240 euros.\n- TODO: order the pump by Friday.\n"
)


@contextmanager
def ollama_server(program: str, scratch: Path) -> Iterator[str]:
    """Its URL, once it has the model."""
    weights = scratch / "weights"
    shutil.copytree(
        snapshot_download(HUB_MODEL, allow_patterns=["*.json", "*.safetensors"]), weights
    )
    (scratch / "Modelfile").write_text(f"FROM {weights}\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "OLLAMA_HOST": address}
    env["OLLAMA_NO_CLOUD"] = "1"
    with (scratch / "ollama.log").open("wb") as log:
        server = subprocess.Popen([program, "serve"], env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while subprocess.run([program, "list"], env=env, capture_output=True).returncode:
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"Ollama did not start:\n{(scratch / 'ollama.log').read_text()}")
            time.sleep(0.2)
        create = [program, "create", MODEL, "--file", str(scratch / "Modelfile")]
        if (created := subprocess.run(create, env=env, capture_output=True, text=True)).returncode:
            sys.exit(created.stderr)
        print(subprocess.check_output([program, "--version"], env=env, text=True).strip())
        yield f"http://{address}"
    finally:
        server.terminate()
        server.wait()


def archive_through(kind: str, url: str, scratch: Path) -> bool:
    home = scratch / kind
    (home / "logs").mkdir(parents=True)
    (home / "logs/2020-01-02.md").write_text(LOG)
    (home / "config.toml").write_text(
        f'model = "none"\ndefault_collection = false\n[summariser]\nkind = "{kind}"\n'
        f'url = "{url}"\nmodel = "{MODEL}"\ntimeout_seconds = 600\n'
    )
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "RECALLD_HOME": str(home)}

    def recall(*args: str) -> str:
        return subprocess.check_output([RECALL, *args], env=env, cwd=home, text=True)

    try:
        started = time.monotonic()
        warnings = json.loads(recall("archive", "--dir", "logs", "--json"))["warnings"]
        seconds = time.monotonic() - started
        (log,) = json.loads(recall("archive", "--dir", "logs", "--list", "--json"))["logs"]
    finally:
        recall("daemon", "stop")
    print(f"\n{kind}: {'FELL BACK' if warnings else 'ok'} in {seconds:.1f} s")
    for key in ("summary", "key_facts", "topics"):
        print(f"  {key}: {log[key]}")
    return not warnings


def main() -> int:
    program = shutil.which(sys.argv[1] if len(sys.argv) > 1 else "ollama")
    if program is None:
        sys.exit("No ollama found; install it, or give its path. conda-forge has a CPU build.")
    with tempfile.TemporaryDirectory() as scratch, ollama_server(program, Path(scratch)) as url:
        results = [archive_through(kind, url, Path(scratch)) for kind in ("ollama", "openai")]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
