"""Faults that users of qmd and its neighbours report, in matching, files and integration."""

import unicodedata

import pytest

NOTES = {
    "limiter.md": "The rate limiter runs daily",
    "rates.md": "The exchange rate is what it is",
    "path.md": "See src/lib/foo.ts for the parser.",
    "mail.md": "Write to bob@example.com today.",
    "time.md": "The ferry leaves at 10:30 sharp.",
    "url.md": "Docs live at https://ex.org/a/b now.",
    "decision.md": "DEC-0054 settles it.",
    "models.md": "We tried gpt-4o and qwen3.5-coder in C++.",
    "words.md": "The café's performance suffers when snake_case runs.",
    "boot.md": "A note on cloud-init.",
    "sky.md": "A note on a cloud, and then on init.",
    "chinese.md": "我们讨论了机器学习模型",
    "small/weak.md": "A long list of other fruit, apples and pears and plums, with one kiwi.",
    "health.md": "# Health\n\n## Sleep\n\n"
    + "Lights out at ten, and no screens after that.\n" * 16
    + "\n## Doctor\n\nMy physician prescribed tablets for my high blood pressure.\n",
}


@pytest.fixture(scope="module")
def home(open_home):
    with open_home() as home:
        for name, text in NOTES.items():
            home.write(f"memory/{name}", text)
        home.run("embed")
        yield home


def files(home, *args):
    return [hit["file"].removeprefix("qmd://memory/") for hit in home.search(*args)]


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
class TestMatching:
    def test_an_absent_word_does_not_empty_the_result(self, home, mode):
        found = files(home, "--mode", mode, "what is the rate limiter")
        assert found[:2] == ["limiter.md", "rates.md"]

    @pytest.mark.parametrize(
        ("query", "file"),
        [
            ("src/lib/foo.ts", "path.md"),
            ("bob@example.com", "mail.md"),
            ("10:30", "time.md"),
            ("https://ex.org/a/b", "url.md"),
            ("DEC-0054", "decision.md"),
            ('"DEC-0054"', "decision.md"),
            ('"gpt-4o"', "models.md"),
            ("qwen3.5-coder", "models.md"),
            ("perf", "words.md"),
            ("cafe", "words.md"),
            ("suffering", "words.md"),
            ("snake_case", "words.md"),
            ("C++", "models.md"),
            ("机器学习", "chinese.md"),
            ("机器学习讨论", "chinese.md"),
        ],
    )
    def test_word_forms_punctuation_and_cjk(self, home, mode, query, file):
        assert files(home, "--mode", mode, query)[0] == file

    def test_a_quoted_hyphenated_term_can_be_excluded(self, home, mode):
        found = files(home, "--mode", mode, 'note -"cloud-init"')
        assert "sky.md" in found and "boot.md" not in found


def test_a_large_collection_does_not_starve_a_filtered_search(home):
    for number in range(520):
        home.write(f"big/{number}.md", f"# Kiwi\n\nkiwi kiwi kiwi {number}")
    home.run("collection", "add", "big")
    home.run("collection", "add", "memory/small")
    for command in ("search", "query"):
        hits = home.json(command, "kiwi", "-c", "small", "--no-rerank")
        assert [hit["file"] for hit in hits] == ["qmd://small/weak.md"]


@pytest.mark.parametrize(
    "name", ["🐘.md", "[.md", "Заметки.md", unicodedata.normalize("NFD", "café.md"), "100%20.md"]
)
def test_odd_file_names_are_indexed_and_retrievable(home, name):
    file = home.write(f"memory/{name}", "oddity")
    (hit,) = home.search("oddity", "--mode", "keyword")
    assert hit["file"] == f"qmd://memory/{name}"
    for reference in (hit["file"], hit["path"], hit["docid"], unicodedata.normalize("NFC", name)):
        assert home.run("get", reference).stdout.endswith("1: oddity\n")
    assert home.json("multi-get", hit["file"])[0]["body"] == "1: oddity"
    file.unlink()


def test_skipped_links_are_reported_and_following_them_is_opt_in_and_ends(home):
    home.write("elsewhere/far.md", "farword")
    home.write("vault/near.md", "nearword")
    (home.path / "vault/linked").symlink_to("../elsewhere")
    (home.path / "vault/cycle").symlink_to(".")
    home.run("collection", "add", "vault")
    assert home.found("farword") == []
    reported = {problem["path"] for problem in home.status()["problems"]}
    assert str(home.path / "vault/linked") in reported
    home.run(
        "collection", "add", "vault", "--name", "all", "--mask", "**/*.{md}", "--follow-symlinks"
    )
    assert [file["file"] for file in home.json("ls", "all")] == [
        "qmd://all/linked/far.md",
        "qmd://all/near.md",
    ]


def test_a_paraphrase_finds_its_passage_with_exact_lines_by_default(home):
    hit = home.search("which medication did the doctor give me for hypertension")[0]
    assert hit["file"] == "qmd://memory/health.md"
    lines = NOTES["health.md"].split("\n")[hit["start_line"] - 1 : hit["end_line"]]
    assert hit["snippet"].split("\n")[1:] == lines
    assert "blood pressure" in lines[-1] and len(lines) < 8
    assert home.status()["model"]["dimensions"] <= 384
