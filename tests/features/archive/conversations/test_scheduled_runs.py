"""An assistant's timers can start most of its sessions. They must not pass for the user's."""

from datetime import timedelta

from transcript_samples import days_ago

TICK = '<context timezone="UTC" /><task>Check that the greenhouse fans are turning.</task>'


def test_scheduled_runs_stand_behind_what_a_person_said(shared_home, place_in):
    place, noon = place_in(shared_home, "plain"), days_ago(1).replace(hour=12)
    talk = place.session("talk", time=noon).talk("I moved the figs to the patio.", "Noted.")
    runs = [place.session(f"run{n}", time=noon + timedelta(minutes=10 * n)) for n in (1, 2)]
    for session in (talk, *(run.talk(TICK, "All four turn.") for run in runs)):
        place.run("import", session.path)
    place.run("import", runs[1].assistant("The vents are open too.").path)

    for _ in ("as it was imported", "as the files tell it"):
        for command in (["wake"], ["review"]):
            said = place.run(*command).stdout
            assert "figs" in said and "greenhouse" not in said, command
        found = place.json("thread", f"{noon:%Y-%m-%d}")
        assert "figs" in found["text"] and len(found["runners_up"]) == 2
        assert len(place.search("--mode", "keyword", "greenhouse")) == 2
        place.cache.unlink()

    joined = runs[1].talk("Oil the left fan on Friday.", "Which oil?", TICK, "Still turning.")
    place.run("import", joined.path)
    assert "User: Oil the left fan on Friday.\nAssistant: Which oil?\n" in place.run("wake").stdout
