"""What the masking of secrets takes from text that holds none, and how fast it runs.

Usage: python benches/masking.py [--show] FOLDER…
"""

import sys
import time
from pathlib import Path

from recalld.text.secrets.masking import MASK, mask_secrets


def measure(folder, show):
    texts = [file.read_text(errors="replace") for file in sorted(folder.rglob("*.md"))]
    started = time.process_time()
    masked = [mask_secrets(text) for text in texts]
    seconds = time.process_time() - started
    changed = [(old, new) for old, new in zip(texts, masked, strict=True) if old != new]
    masks = sum(new.count(MASK) - old.count(MASK) for old, new in changed)
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print(
        f"{folder.name}: {masks} masks in {len(changed)} of {len(texts)} files;"
        f" {megabytes:.1f} MB at {megabytes / seconds:.1f} MB/s"
    )
    for old, new in changed if show else ():
        kept = set(new.split("\n"))
        print(*(f"  {line.strip()}" for line in old.split("\n") if line not in kept), sep="\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if name != "--show":
            measure(Path(name), "--show" in sys.argv)
