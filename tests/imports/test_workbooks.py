"""What spreadsheets write into a workbook."""

import io
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.chart import BarChart

from tests.harness.workbooks import NAME_ROW, workbook
from tests.imports.files import counts, load, records, refusal


def saved(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


def test_cells_are_read_as_the_sheet_shows_them(api):
    cells = {
        "Name": "Ines Okafor",
        "seen": datetime.fromisoformat("2024-03-25T14:30"),
        "born": date(1985, 7, 1),
        "opens": time(9, 30),
        "call": timedelta(minutes=90),
        "vip": True,
        "score": -1.5,
        "zip": 2134,
        "broken": "#DIV/0!",
        "sum": "=1+1",
    }
    book = openpyxl.Workbook()
    book.active.append(list(cells))
    book.active.append(list(cells.values()))
    book.active["H2"].number_format = "00000"
    load(api, saved(book))
    assert api.record("Ines Okafor")["properties"] == {
        "seen": "2024-03-25T14:30:00+00:00",
        "born": "1985-07-01",
        "opens": "09:30:00",
        "call": "1:30:00",
        "vip": True,
        "score": -1.5,
        "zip": "02134",
    }


def test_runs_escapes_formulas_and_the_mac_calendar(api):
    strings = (
        b"<si><r><rPr><b/></rPr><t xml:space='preserve'>Ines </t></r><r><t>Okafor</t></r><rPh><t>inesu</t></rPh></si>"
        b"<si><t>Name</t></si><si/><si><t>Note</t></si><si><t>Born</t></si>"
    )
    rows = (
        b'<row><c t="s"><v>1</v></c><c t="s"><v>3</v></c><c r="D1" t="s"><v>4</v></c></row>'
        b'<row><c t="s"><v>0</v></c><c t="str"><f>A1</f><v>a_x000A_b _x005F_x000A_</v></c>'
        b'<c t="s"><v>2</v></c><c s="1"><v>366</v></c></row>'
    )
    load(api, workbook(rows, strings, b'<xf/><xf numFmtId="14"/>', options='date1904="1"'))
    assert api.record("Ines Okafor")["properties"] == {"note": "a\nb _x000A_", "born": "1905-01-01"}


def test_the_sheet_with_a_table_is_read_and_rows_keep_their_numbers(api):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    book.create_chartsheet().add_chart(BarChart())
    people = book.create_sheet("People")
    for place, value in {
        "A3": "Name",
        "B3": "Email",
        "C3": "City",
        "A4": "Ines",
        "C90": "Ely",
        "A99": "Private",
    }.items():
        people[place] = value
    report = load(api, saved(book))
    assert counts(report) == {"created": 1, "rejectedRows": 1, "skipped": 1}
    assert (report["rejected"][0]["row"], "'People'" in report["warnings"][0]) == (90, True)
    assert counts(load(api, saved(book), {"sheet": "People", "headerRow": 3}))["unchanged"] == 1
    assert "Sheet, People" in refusal(api, saved(book), {"sheet": "Firms"})["detail"]


@pytest.mark.parametrize(
    "parts",
    [
        {"prolog": b'<!DOCTYPE worksheet [<!ENTITY a "b">]>'},
        {"rows": NAME_ROW + b"<row>"},
        {"rows": NAME_ROW + b'<row><c t="s"><v>7</v></c></row>'},
        {"rows": NAME_ROW + b"<row><c><v>seven</v></c></row>"},
        {"rows": NAME_ROW + b'<row r="inf"/>'},
        {"rows": b"".join(b"<a%d/>" % number for number in range(20_000))},
    ],
)
def test_a_damaged_workbook_is_refused(api, parts):
    assert "damaged" in refusal(api, workbook(**parts))["detail"]
    assert records(api, "contact") == []
