"""The `recalld` entry point."""

import gc
import os
import sys

from recalld.base.errors import RecallError, describe
from recalld.base.instance import locate

USAGE = """\
Usage: recalld run [--index NAME]         the daemon, in the foreground
       recalld take-over [--index NAME]   the same, once it has stopped the one that runs
       recalld start [--index NAME]       the daemon, detached; returns once it answers

Everything else is a command of `recall`; see `recall --help`."""


def main() -> int:
    try:
        return _main(sys.argv[1:])
    except (RecallError, OSError) as error:
        print(describe(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _main(arguments: list[str]) -> int:
    match arguments:
        case ["client", program, *tokens]:
            gc.disable()  # Imports make no garbage.
            from recalld.frontends.cli.run import run_here

            gc.freeze()
            gc.enable()
            return run_here(program, tokens)
        case [("run" | "start") as action]:
            index = None
        case [("run" | "start") as action, "--index", index]:
            pass
        case ["--index", index, ("run" | "start") as action]:
            pass
        case ["take-over", *options]:
            stopped = _main(["client", "recall", "daemon", "stop", *options])
            return stopped or _main(["run", *options])
        case ["--version"]:
            return _main(["client", "recall", "--version"])
        case _:
            asked = arguments in (["--help"], ["-h"])
            print(USAGE, file=sys.stdout if asked else sys.stderr)
            return 0 if asked else 1

    from recalld.daemon import launch

    (launch.run_in_foreground if action == "run" else launch.start_detached)(locate(index))
    os._exit(0)  # A client is waiting, and after a fork the interpreter is slow to clean up.


if __name__ == "__main__":
    sys.exit(main())
