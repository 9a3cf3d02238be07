import pytest

from service.cli.common import print_table

ROWS = [("acme/widgets", 3, "[red]plain[/red]"), ("組織/倉庫", None, "\x1b[2J")]


def test_a_table_lines_up_wide_characters_and_shows_markup_and_escapes_as_text(capsys):
    print_table(["Name", "N", "Note"], ROWS)

    assert capsys.readouterr().out.splitlines() == [
        "Name          N  Note",
        "acme/widgets  3  [red]plain[/red]",
        "組織/倉庫        \ufffd[2J",
    ]


@pytest.mark.parametrize(("note", "columns"), [("one\ntwo", None), ("one two", "10")], ids=["line break", "narrow"])
def test_a_cell_that_needs_two_lines_stays_in_its_column(capsys, monkeypatch, note, columns):
    if columns:
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", columns)

    print_table(["Name", "Note"], [("a", note)])

    assert capsys.readouterr().out.splitlines()[1:] == ["a     one", "      two"]
