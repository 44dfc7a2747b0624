"""`brief`, `review`, `lessons`, and a `.clawlike` tree's part of `status`."""

import os

from recalld.base.errors import RecallError
from recalld.frontends.cli.memory import DIR, given_days, given_text, located, print_lines
from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation
from recalld.frontends.terminal.console import BOLD, one_line
from recalld.protocol.memory import (
    AddLesson,
    Brief,
    Lesson,
    ListLessons,
    PromoteLesson,
    RejectLesson,
    Review,
    Wake,
)

PROPOSALS_IN_STATUS = 5


def brief(ctx: DaemonInvocation) -> None:
    topic = " ".join(ctx.args.words) or None
    found = ctx.call.run(Brief(topic, ctx.args.text("dir"), given_days(ctx, 7, 1, 3660)))
    for warning in found.warnings:
        ctx.out.warn(warning)
    if ctx.printed_json(found):
        return
    sections = {
        "Profile": found.profile,
        "Lately": found.recent,
        "Open tasks": found.tasks,
        "Deadlines": found.deadlines,
    }
    for title, lines in (sections | ({"Related": found.related} if topic else {})).items():
        ctx.out.print(ctx.out.style(title, BOLD), "" if lines else "\n  none")
        print_lines(ctx, lines)


def review(ctx: DaemonInvocation) -> None:
    ctx.words(0, 0)
    found, out = ctx.call.run(Review(ctx.args.text("dir"), given_days(ctx, 90, 0, 36500))), ctx.out
    for warning in found.warnings:
        out.warn(warning)
    if ctx.printed_json(found):
        return
    if found.duplicates:
        out.print(out.style("Near-duplicates", BOLD))
    for pair in found.duplicates:
        print_lines(ctx, list(pair))
        out.print()
    if found.stale:
        out.print(out.style("Untouched since", BOLD))
    print_lines(ctx, found.stale)
    for title, layers in (("Oversized", found.oversized), ("No contract", found.no_contract)):
        if layers:
            out.print(out.style(title, BOLD))
        for layer in layers:
            out.print(f"  {one_line(layer.path)} (about {layer.tokens} tokens at every start)")
    if found.lessons:
        out.print(out.style("Waiting lessons", BOLD))
    _print_lessons(ctx, found.lessons)
    if not any((found.duplicates, found.stale, found.oversized, found.no_contract, found.lessons)):
        out.print("Nothing to review.")


def add_lesson(ctx: DaemonInvocation) -> None:
    details = map(ctx.args.text, ("dir", "to", "reason", "session"))
    lesson = ctx.call.run(AddLesson(given_text(ctx), *details))
    if not ctx.printed_json(lesson):
        ctx.out.print(f"✓ Lesson {lesson.id} is waiting{_at(lesson)}")


def list_lessons(ctx: DaemonInvocation) -> None:
    ctx.words(0, 0)
    lessons = ctx.call.run(ListLessons(ctx.args.text("dir"), ctx.args.flag("all"))).lessons
    if not ctx.printed_json(lessons):
        _print_lessons(ctx, lessons)
        ctx.out.print("" if lessons else "No lessons are waiting.\n", end="")


def promote_lesson(ctx: DaemonInvocation) -> None:
    (wanted,) = ctx.words(1, 1)
    lesson = ctx.call.run(PromoteLesson(wanted, ctx.args.text("dir"), ctx.args.text("to")))
    if not ctx.printed_json(lesson):
        ctx.out.print(f"✓ Promoted{_at(lesson)}: {lesson.text}")


def reject_lesson(ctx: DaemonInvocation) -> None:
    (wanted,) = ctx.words(1, 1)
    lesson = ctx.call.run(RejectLesson(wanted, ctx.args.text("dir")))
    if not ctx.printed_json(lesson):
        ctx.out.print(f"✓ Rejected: {lesson.text}")


def print_memory_status(ctx: DaemonInvocation) -> None:
    cwd, out = ctx.call.cwd, ctx.out
    if cwd is None or not any(os.path.isdir(f / ".clawlike") for f in (cwd, *cwd.parents)):
        return
    try:
        woken = ctx.call.run(Wake())
        lessons = ctx.call.refreshed().run(ListLessons(settled=True)).lessons
    except RecallError as error:
        out.warn(str(error))
        return
    if woken.layout != "clawlike":
        return
    out.print("\n", out.style("Loaded at the start", BOLD), f" (about {woken.tokens} tokens)")
    for layer in (each for each in woken.layers if each.name != "pending-lessons"):
        out.print(f"  {one_line(layer.path)} ({layer.tokens} tokens)")
        out.print(f"    {layer.contract or 'No contract'}")
    out.print("\n", out.style("Last proposals", BOLD), "" if lessons else "\n  none")
    _print_lessons(ctx, lessons[:PROPOSALS_IN_STATUS])


def _at(lesson: Lesson) -> str:
    return f" in {located(lesson.at)}" if lesson.at else ""


def _print_lessons(ctx: DaemonInvocation, lessons: list[Lesson]) -> None:
    for lesson in lessons:
        details = (
            lesson.state,
            lesson.time,
            lesson.target and f"for {lesson.target}",
            lesson.reason,
        )
        ctx.out.print(f"  {lesson.id}  {lesson.text}\n    {'; '.join(filter(None, details))}")


COMMANDS = [
    Command(
        "Remember",
        "brief",
        "[TOPIC]",
        "Profile, recent work, open tasks and deadlines",
        brief,
        [Option("--days", "N", "How far back recent work goes (7)"), DIR, JSON],
    ),
    Command(
        "Remember",
        "review",
        "",
        "List what a clean-up should look at",
        review,
        [Option("--days", "N", "A fact is old after this long (90)"), DIR, JSON],
    ),
    Command(
        "Remember",
        "lessons add",
        "TEXT",
        "Propose a lesson",
        add_lesson,
        [
            Option("--target --to", "FILE", "Where it goes if promoted; by default, by contract"),
            Option("--reason", "TEXT", "Why it matters"),
            Option("--session", "ID", "The conversation that it came from"),
            DIR,
            JSON,
        ],
    ),
    Command(
        "Remember",
        "lessons list",
        "",
        "List the waiting lessons",
        list_lessons,
        [Option("--all", help="Also those promoted or rejected lately"), DIR, JSON],
    ),
    Command(
        "Remember",
        "lessons promote",
        "ID",
        "Write a lesson to its target file",
        promote_lesson,
        [Option("--target --to", "FILE", "To this file instead"), DIR, JSON],
    ),
    Command("Remember", "lessons reject", "ID", "Drop a lesson", reject_lesson, [DIR, JSON]),
]
