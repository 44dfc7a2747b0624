"""Words are found as people write them: inflected, without their marks, or inside a name."""

from hypothesis import given
from hypothesis import strategies as st

from recalld.base import _core
from recalld.protocol.find import Search

# No query is the start of its note's word, so only a stem can find it.
INFLECTED = {
    "новая машина": "Мы купили новую машину.",
    "книгою": "Ця книга є дуже цікавою.",
    "δρόμος": "Οι δρόμοι ήταν κλειστοί.",
    "بالمدرسة": "ذهبنا إلى المدرسة",
    "लड़कियों": "वह लड़की घर पर है",
    "Häusern": "Das Haus ist verkauft.",
    "compramos": "Ella quiere comprar un coche.",
    "chevaux": "Le cheval est dans le pré.",
    "gatti": "Il gatto dorme nella cucina.",
    "vendemos": "Ele não quer vender a bicicleta.",
    "treinen": "De trein staat bij het station.",
    "bilarna": "Bilen är inte här.",
    "talossa": "Talon ovi oli auki ja kylmä.",
    "kitaplarda": "Bu kitabı çok sevdim.",
    "orașului": "Orașele sunt în vale.",
    "kertben": "Ez egy szép kertet mutat.",
    "kwiatami": "Kwiaty są na stole.",
    "membaca": "Buku ini sudah dibaca oleh saya.",
}
SPELT_OTHERWISE = {
    "invoices": "Call getUserInvoices first.",
    "الولد": "جاءَ الوَلَدُ",
    "احمد": "أحمد",
    "שלום": "שָׁלוֹם",
    "елка": "Ёлка",
    "λογος": "λόγος",
    "lodz": "Łódź",
    "kobenhavn": "København",
    "isik": "IŞIK ve ışık",
    "duong": "Đường",
    "जरूर": "ज़रूर",
    "2031": "٢٠٣١",
    "⭐": "⭐ Renew the passport",
    "👍": "👍🏽",
    "🇪🇸": "🇪🇸 and not 🇩🇪",
}


def test_each_query_finds_its_note_alone(notes, shared_home):
    wanted = INFLECTED | SPELT_OTHERWISE
    memory = notes({f"{number}.md": text for number, text in enumerate(wanted.values())})
    client = shared_home.client()

    def found(query, mode):
        return [
            hit.text for hit in client.call(Search(query, mode, collections=[memory.name])).hits
        ]

    assert {query: found(query, "keyword") for query in wanted} == {
        query: [text] for query, text in wanted.items()
    }
    assert {query: found(query, "hybrid")[0] for query in wanted} == wanted


def test_another_languages_stems_leave_english_notes_alone(notes):
    memory = notes({"en.md": "The habla is a word.", "es.md": "Ella habla con el vecino."})
    assert memory.names("--mode", "keyword", "hablaremos") == ["es.md"]


def test_phrases_exclusions_typos_and_the_best_line_know_other_forms(notes):
    memory = notes({"a.md": "Вчера был дождь.\nМы купили новую машину.", "b.md": "Машина новая."})
    assert memory.names('"новая машина"') == ["a.md"]
    assert memory.names("машина -дожди") == ["b.md"]
    assert sorted(memory.names("машиннами")) == ["a.md", "b.md"]
    assert {hit["name"]: hit["line"] for hit in memory.hits("машина")} == {"a.md": 2, "b.md": 1}


def test_a_stem_finds_the_compounds_that_it_starts(notes):
    memory = notes({"a.md": "Die Rechnungsnummer ist falsch.", "b.md": "Die Rechnung ist da."})
    assert memory.names("--mode", "keyword", "Rechnungen") == ["b.md", "a.md"]


def test_a_word_counts_for_more_than_a_part_of_an_identifier(notes):
    memory = notes({"a.md": "Call getUserInvoices.", "b.md": "Send them the invoices by Friday."})
    assert memory.names("--mode", "keyword", "invoice") == ["b.md", "a.md"]


def test_function_words_go_only_where_the_query_shows_their_language():
    def words(query):
        return " ".join(_core.Query(query, False).words)

    assert words("Wo ist die Rechnung?") == "rechnung"
    assert words("где лежит паспорт") == "лежит паспорт"
    assert words("die hard") == "die hard"
    assert words("thé vert") == "the vert"


def test_matches_are_the_words_as_the_text_has_them():
    def marked(query, text):
        return [text[start:end] for start, end in _core.Query(query, False).matches(text)]

    assert marked("the cafe ran", "The Cafés were running.") == ["Cafés", "running"]
    assert marked("invoices ⭐ -get", "⭐ getUserInvoices") == ["⭐", "Invoices"]
    assert marked("новая машина", "Мы купили новую машину.") == ["новую", "машину"]
    assert marked("机器学习", "学生讨论了机器学习") == ["机器学习"]


@given(
    st.text() | st.lists(st.sampled_from([*INFLECTED.values(), "aB", "\u0301", "'s"])).map("".join)
)
def test_matches_lie_apart_within_any_text(text):
    edges = [edge for span in _core.Query(text, True).matches(text) for edge in span]
    assert edges == sorted(set(edges)) and all(0 <= edge <= len(text) for edge in edges)
