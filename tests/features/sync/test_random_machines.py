import os
import shutil
import time
from contextlib import ExitStack

import pytest

from recalld.protocol.memory import Forget
from sync_simulation import OverGit, UnderTool, holders
from sync_tools import copier, syncthing_between


@pytest.fixture
def open_homes(open_home):
    with ExitStack() as stack:
        yield lambda count: [stack.enter_context(open_home()) for _ in range(count)]


def test_three_machines_agree_after_random_writes_time_offline_and_kills(open_homes, tmp_path):
    simulation = OverGit(open_homes(3), tmp_path / "remote.git", seed=1)
    simulation.run(70, kill_every=30)
    simulation.converge()
    simulation.check_files()
    simulation.check_histories()


def test_two_machines_agree_under_a_tool_that_leaves_conflict_copies(open_homes):
    homes = open_homes(2)
    simulation = UnderTool(homes, copier([home.memory for home in homes]), seed=1)
    simulation.run(10)
    simulation.converge()
    simulation.check_files()
    simulation.check_histories()
    assert simulation.counts["files folded in"]


def test_what_a_tool_takes_back_for_a_while_is_in_no_history(open_homes):
    homes = open_homes(2)
    simulation = UnderTool(homes, copier([home.memory for home in homes]), seed=1)
    loser, winner = simulation.machines
    simulation.remember(loser)
    simulation.converge()
    simulation.replace(loser)
    loser.sync()
    simulation.remember(winner)
    winner.sync()
    simulation.exchange()
    assert len(loser.home.json("history")) > 2
    assert winner.sync().folded
    simulation.exchange()
    simulation.converge()
    simulation.check_files()
    simulation.check_histories()
    assert "edit" not in [change["author"]["kind"] for change in loser.home.json("history")]


def test_a_forgotten_fact_stays_gone_when_the_other_machine_erases_another(open_homes):
    homes = open_homes(2)
    simulation = UnderTool(homes, copier([home.memory for home in homes]), seed=1)
    loser, winner = simulation.machines
    for _ in range(3):
        simulation.remember(loser)
    simulation.converge()
    forgotten, erased, kept = loser.facts()
    loser.client.call(Forget("MEMORY.md", forgotten))
    loser.sync()
    winner.client.call(Forget("MEMORY.md", erased, erase=True))
    winner.sync()
    simulation.exchange()
    simulation.converge()
    assert loser.facts() == winner.facts() == [kept]


def test_an_edit_that_was_not_shared_yet_survives_a_conflict(open_homes):
    homes = open_homes(2)
    simulation = UnderTool(homes, copier([home.memory for home in homes]), seed=1)
    machine = simulation.machines[0]
    for each in simulation.machines:
        simulation.remember(each)
        simulation.converge()
    file = machine.root / "MEMORY.md"
    # The other machine added two of these too, so this version is the nearest to its own.
    theirs = f"{file.read_text()}- Rows.\n- Sings.\n"
    file.write_text(f"{theirs}- Keeps bees.\n")
    machine.home.run("history")
    file.rename(file.with_stem("MEMORY.sync-conflict-20260301-101500-ABCDEF1"))
    file.write_text(f"{theirs}- Hums.\n")
    os.utime(file, (time.time() - 5,) * 2)
    assert machine.sync().folded
    assert machine.facts()[2:4] == ["Rows.", "Sings."]
    assert sorted(machine.facts()[4:]) == ["Hums.", "Keeps bees."]


def test_older_records_that_a_tool_brings_back_are_erased_again(open_homes):
    homes = open_homes(2)
    simulation = UnderTool(homes, copier([home.memory for home in homes]), seed=1)
    machine = simulation.machines[0]
    for _ in range(2):
        simulation.remember(machine)
    above, below = machine.facts()
    machine.client.call(Forget("MEMORY.md", below))
    machine.sync()
    (records,) = machine.root.glob(".recalld-sync/history/m0*")
    *_, removal = records.read_text().splitlines(keepends=True)
    assert above in removal
    machine.client.call(Forget("MEMORY.md", above, erase=True))
    records.write_text(removal)
    machine.sync()
    assert not holders(machine.home, above)


def test_the_earlier_wording_of_an_erased_fact_can_be_used_and_undone_again(open_homes):
    homes = open_homes(2)
    machine = UnderTool(homes, None, seed=1).machines[0]
    machine.home.run("remember", "Uses Vim.")
    machine.home.run("remember", "Uses Emacs.", "--replaces", "Uses Vim.")
    machine.client.call(Forget("MEMORY.md", "Uses Emacs.", erase=True))
    file = machine.root / "MEMORY.md"
    file.write_text(f"{file.read_text()}- Uses Vim.\n")
    machine.client.call(Forget("MEMORY.md", "Uses Vim."))
    machine.sync()
    machine.home.run("forget", "--undo")
    assert machine.facts() == ["Uses Vim."]


@pytest.mark.hosts
@pytest.mark.timeout(900)
def test_two_machines_agree_under_syncthing(open_homes):
    if not (program := shutil.which("syncthing")):
        pytest.skip("syncthing is not installed")
    homes = open_homes(2)
    with syncthing_between(program, homes) as exchange:
        simulation = UnderTool(homes, exchange, seed=1)
        simulation.run(20)
        simulation.converge()
    simulation.check_files()
    simulation.check_histories()
    assert simulation.counts["files folded in"]
