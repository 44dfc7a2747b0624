"""docs/reference/protocol.md is all that the author of another client has."""

import re
import subprocess
import sys
from pathlib import Path

import msgspec

from recalld.api.operations import every_operation
from recalld.protocol.base import Run

MANUAL = (Path(__file__).parents[2] / "docs/reference/protocol.md").read_text()


def test_it_lists_every_operation_with_its_right_and_fields():
    rows = re.findall(r"^\| `(\w+)` \| (read|write|admin) \|[^|]*\|([^|]*)\|", MANUAL, re.M)
    listed = {op: (right, re.findall(r"`(\w+)`", fields)) for op, right, fields in rows}
    served = {op: (each.right.value, each.request) for op, each in every_operation().items()}
    assert listed == {
        op: (right, [field.encode_name for field in msgspec.structs.fields(request)])
        for op, (right, request) in (served | {"run": ("read", Run)}).items()
    }


def test_its_example_works(home):
    home.write("memory/a.md", "The dentist is on Thursday.\n")
    home.status()
    example = re.search(r"```python\n(.*?)```", MANUAL, re.S)[1]
    printed = subprocess.check_output([sys.executable, "-c", example, home.instance().socket])
    assert printed.startswith(b"R {") and b"qmd://memory/a.md" in printed
