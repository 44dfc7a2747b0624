"""Importing this module registers every operation, command and background job.

The order of the command modules is the order of `recall --help`.
"""

from importlib import import_module

MODULES = (
    "api.find",
    "api.folders",
    "api.groups",
    "api.memory",
    "api.models",
    "api.status",
    "api.upkeep",
    "api.conversations",
    "api.tiers",
    "cli.run",
    "cli.find",
    "cli.folders",
    "cli.groups",
    "cli.upkeep",
    "cli.daemon",
    "cli.memory",
    "cli.memory_care",
    "cli.conversations",
    "cli.tiers",
    "cli.hook",
    "cli.integrations",
)

for module in MODULES:
    import_module(f"recalld.{module}")
