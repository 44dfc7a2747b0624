"""The exact request, and the command for a shell, that acts on a hint or a finding."""

import shlex

import msgspec

from recalld.features.history import splicing
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile
from recalld.protocol.memory import (
    ApplyReview,
    Forget,
    Lesson,
    Operation,
    PromoteLesson,
    RejectLesson,
    Remember,
    Settlement,
)
from recalld.text.outline import Fact
from recalld.text.secrets.masking import mask_secrets


def replacing(file: StartupFile, old: Fact, new: str, label: str = "Replace it") -> Settlement:
    place, to = file.place, _reference(file, old)
    request = Remember(new, _folder(place), to=to, replaces=old.text)
    flags = ["--replaces", old.text, "--to", to, *_folder_flags(place)]
    if mask_secrets(new) != new:  # It is in memory already.
        request.keep_secrets = True
        flags.append("--keep-secrets")
    return Settlement(label, _command(place, ["remember"], [new], flags), request)


def forgetting(file: StartupFile, fact: Fact, label: str) -> Settlement:
    place, ref = file.place, _reference(file, fact)
    command = _command(place, ["forget"], [ref, fact.text], _folder_flags(place))
    return Settlement(label, command, Forget(ref, fact.text, _folder(place)))


def keeping(place: Place, finding: str) -> Settlement:
    operations = [Operation("keep", item=finding)]
    command = (
        f"echo {_quoted(msgspec.json.encode(operations).decode())} | {applying_command(place)}"
    )
    return Settlement("Leave it", command, ApplyReview(operations, _folder(place)))


def applying_command(place: Place) -> str:
    return _command(place, ["review"], [], ["--apply", "-", *_folder_flags(place)])


def of_lesson(place: Place, lesson: Lesson) -> list[Settlement]:
    return [
        Settlement(
            label,
            _command(place, ["lessons", verb], [lesson.id], _folder_flags(place)),
            request(lesson.id, _folder(place)),
        )
        for label, verb, request in (
            ("Accept it", "promote", PromoteLesson),
            ("Drop it", "reject", RejectLesson),
        )
    ]


def erasing_everywhere(place: Place, text: str) -> str:
    flags = ["--erase", "--everywhere", *_folder_flags(place)]
    return _command(place, ["forget"], [text], flags)


def _reference(file: StartupFile, fact: Fact) -> str:
    """With a line only where it takes one, since settling one finding moves the lines of others."""
    is_unique = len(splicing.spans_saying(file.outline, fact.text)) == 1
    name = file.place.uri(file.relative) if _is_global(file.place) else file.relative
    return name if is_unique else f"{name}:{fact.start + 1}"


def _is_global(place: Place) -> bool:
    return place.collection.kind == "global"


def _folder(place: Place) -> str | None:
    """What names the place for this caller from any working directory."""
    if place.scope.group is not None and place.scope.group == place.group:
        return None
    if place.scope.host_paths and not _is_global(place):
        return str(place.root)
    return f"qmd://{place.collection.name}"


def _folder_flags(place: Place) -> list[str]:
    return ["--dir", folder] if (folder := _folder(place)) else []


def _command(place: Place, name: list[str], words: list[str], flags: list[str]) -> str:
    if not place.instance.is_default and place.scope.group is None:
        flags = [*flags, "--index", place.instance.name]
    if place.scope.group is not None:  # The owner may be acting as the group, from the host.
        flags = [*flags, "--group", place.scope.group]
    looks_like_flag = any(word.startswith("-") for word in words)
    rest = [*flags, "--", *words] if looks_like_flag else [*words, *flags]
    return " ".join(map(_quoted, ["recall", *name, *rest]))


def _quoted(word: str) -> str:
    """Double quotes are easier to read around an apostrophe, where nothing in them is expanded."""
    is_inert = "'" in word and not any(special in word for special in '"$`\\!')
    return f'"{word}"' if is_inert else shlex.quote(word)
