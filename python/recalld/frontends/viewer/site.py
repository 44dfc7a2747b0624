"""What one running viewer has, and what a view is given for one request."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, Response

from recalld.base.errors import InvalidRequest, NotFound
from recalld.base.instance import Instance
from recalld.client import Client
from recalld.frontends.viewer import excerpts, wording
from recalld.frontends.viewer.markdown import Renderer
from recalld.protocol.base import ReplyT, Request
from recalld.protocol.browsing import ListPlaces, PlaceInfo
from recalld.protocol.memory import Line, Settlement

PATIENCE_SECONDS = 120.0

ItemT = TypeVar("ItemT")
ChoiceT = TypeVar("ChoiceT", bound=str)


@dataclass
class Notice:
    """What a change did. The next page shows it, once."""

    text: str
    undo: str | None = None
    """The id of its entry in the history."""
    outdated: Sequence[tuple[Line, Settlement]] = ()
    """What a new fact probably replaces, and how to replace it."""
    copies: Sequence[Line] = ()
    warnings: Sequence[str] = ()


class Site:
    def __init__(self, instance: Instance, group: str | None, token: str) -> None:
        self.instance, self.group, self.token = instance, group, token
        client = Client(index=instance.name, group=group, timeout=PATIENCE_SECONDS)
        self.client = client.named("recall ui")
        self.polling_client = Client(
            index=instance.name, group=group, timeout=PATIENCE_SECONDS, autostart=False
        )
        self.markdown = Renderer(self.url)
        self.notices: dict[str, Notice] = {}
        self.templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.globals |= {"url": self.url, "token": token, "group": group}
        self.templates.globals |= {"markdown": self.markdown}
        self.templates.filters |= wording.FILTERS | excerpts.FILTERS
        self.templates.filters["as_json"] = lambda value: msgspec.json.encode(value).decode()

    def url(self, view: str, /, **fields: object) -> str:
        """Fields that are None or empty are left out."""
        given = {name: value for name, value in fields.items() if value not in (None, "")}
        return f"{view}?{urlencode({**given, 'token': self.token}, safe='/:')}"

    def keep(self, notice: Notice) -> str:
        key = secrets.token_hex(4)
        self.notices[key] = notice
        return key


class Paged(NamedTuple, Generic[ItemT]):
    items: Sequence[ItemT]
    number: int
    has_more: bool


@dataclass(frozen=True)
class Visit:
    site: Site
    view: str
    """The path of the page's own address."""
    fields: Mapping[str, str]
    """From the address, and for a change from its form too."""

    def call(self, request: Request[ReplyT]) -> ReplyT:
        # A tab that was left open must not start a daemon that its owner has stopped.
        is_poll = self.view.endswith("/stamp")
        return (self.site.polling_client if is_poll else self.site.client).call(request)

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def number(self, name: str, default: int = 1) -> int:
        given = self.text(name)
        if given and not (given.isascii() and given.isdecimal() and len(given) < 10 and int(given)):
            raise InvalidRequest(f"The {name} must be a whole number from 1; got {given[:20]!r}")
        return int(given or default)

    def choice(self, name: str, choices: Sequence[ChoiceT]) -> ChoiceT | None:
        chosen = next((each for each in choices if each == self.text(name)), None)
        if chosen is None and self.text(name):
            raise InvalidRequest(f"The {name} must be one of {', '.join(choices)}")
        return chosen

    def day(self, name: str) -> date | None:
        try:
            return date.fromisoformat(self.text(name)) if self.text(name) else None
        except ValueError:
            raise InvalidRequest(f"The {name} must be a date such as 2026-03-02") from None

    def paged(self, items: Sequence[ItemT], size: int, name: str = "page") -> Paged[ItemT]:
        number = min(self.number(name), max(-(-len(items) // size), 1))
        return Paged(items[(number - 1) * size : number * size], number, len(items) > number * size)

    def places(self) -> tuple[PlaceInfo, list[PlaceInfo]]:
        """The chosen memory folder, and all. `place` names a listed one, or a file in it."""
        listed, wanted = self.call(ListPlaces()).places, self.text("place")
        around = [each for each in listed if f"{wanted}/".startswith(f"{each.name}/")]
        if chosen := around if wanted else listed[:1]:
            return max(chosen, key=lambda each: len(each.name)), listed
        raise NotFound(
            f"There is no memory folder named {wanted}"
            if wanted
            else "There is no memory folder yet; make one with `recall init DIR`"
        )

    def address(self, **changes: object) -> str:
        """Of this view, with some fields changed."""
        return self.site.url(self.view, **{**self.fields, "notice": None, **changes})

    def change(self, name: str) -> str:
        """The address for a form, with the page to come back to."""
        return self.site.url(f"/change/{name}", place=self.text("place"), back=self._origin)

    def way_back(self, **more: object) -> str:
        """From a change to the page that it began on, which can only be one of ours."""
        path, _, query = self.text("back").partition("?")
        view = path if path in ("/memory/review", "/timeline") else "/memory"
        return self.site.url(view, **{**dict(parse_qsl(query)), **more})

    @cached_property
    def _origin(self) -> str:
        kept = {name: text for name, text in self.fields.items() if name not in ("token", "notice")}
        return self.text("back") or f"{self.view}?{urlencode(kept)}"

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        notice = self.site.notices.pop(self.text("notice"), None)
        html = self.site.templates.get_template(template).render(values, visit=self, notice=notice)
        return HTMLResponse(html, status)
