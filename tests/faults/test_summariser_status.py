"""A summariser works with nobody watching, so `status` has to tell of its failure."""

import socket

from conditions import problems
from wire import ask


def test_status_names_a_summariser_that_cannot_be_reached(home):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        home.configure(f'summariser = {{ kind = "openai", url = "{url}" }}')
        assert home.status()["problems"] == []
        turns = [{"role": "user", "content": "We chose the brass valve for the garden."}]
        assert ask(home.instance().socket, {"op": "summarise", "turns": turns})["warnings"]
    assert problems(home.status()) == {"summariser": "summariser"}
    home.configure("")
    assert home.status()["problems"] == []
