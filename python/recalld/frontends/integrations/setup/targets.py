"""What each `setup NAME` calls to fill in its plan."""

from collections.abc import Callable

from recalld.frontends.integrations.setup import (
    claude_code,
    completions,
    nanoclaw,
    openclaw,
    qmd,
    service,
)
from recalld.frontends.integrations.setup.plan import Plan

TARGETS: dict[str, Callable[[Plan], None]] = {
    "qmd": qmd.set_up,
    "nanoclaw": nanoclaw.set_up,
    "service": service.set_up,
    "completions": completions.set_up,
    "claude-code": claude_code.set_up,
    "openclaw": openclaw.set_up,
}
