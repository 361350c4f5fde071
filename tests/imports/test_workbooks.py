"""What spreadsheets write into a workbook."""

import io
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.chart import BarChart

from kith.imports import formats
from kith.imports.amounts import as_number, currency_of
from kith.schemas.imports import Mapping
from tests.harness.workbooks import NAME_ROW, workbook
from tests.imports.files import counts, links, load, records, refusal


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


def sheet_of(*rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def test_a_merged_cell_holds_for_its_own_rows(api):
    rows = [["Name", "Company"], ["Ines Okafor", "Cedar"], ["Marek Dunn"], ["Lena Voss"]]
    load(api, saved(sheet_of(*rows, merged=["B2:B3"])))
    assert links(api, "works_at") == [("Ines Okafor", "Cedar"), ("Marek Dunn", "Cedar")]


@pytest.mark.parametrize("merged", [[], ["B3:C4", "B5:B6"]])
def test_a_grouped_report_gives_its_records_and_no_totals(api, merged):
    rows = [
        ["Open deals"],
        ["Stage ↑", None, "Opportunity Name", "Amount ↓"],
        ["Quote", None, "Upsell", 70],
        [None, None, "Trial"],
        ["Subtotal", "Sum", None, 70],
        [None, "Count", 2],
        ["Won", None, "Rollout", 5],
        ["Subtotal", "Sum", None, 5],
        [None, "Count", 1],
        ["Total", "Sum", None, 75],
        [None, "Count", 3],
        [],
        ["For staff only"],
    ]
    report = load(api, saved(sheet_of(*([None, *row] for row in rows), merged=merged)))
    assert counts(report) == {"created": 3, "skipped": 7}
    assert {one["name"]: one["properties"] for one in records(api, "deal")} == {
        "Upsell": {"stage": "Quote", "amount": 70},
        "Trial": {"stage": "Quote"},
        "Rollout": {"stage": "Won", "amount": 5},
    }


def test_a_spreadsheet_s_own_subtotals_are_no_records(api):
    rows = [["Deal Name", "Amount"], ["Upsell", 7], ["Upsell Total", 7], ["Fleet Total", 9], ["Trial", 1]]
    assert counts(load(api, saved(sheet_of(*rows)))) == {"created": 3, "skipped": 1}


@pytest.mark.parametrize(("cell", "warned"), [("=6*7", True), ("#REF!", False)])
def test_a_formula_with_no_value_changes_nothing(api, cell, warned):
    head = ["Deal ID", "Deal Name", "Amount"]
    load(api, saved(sheet_of(head, [4, "Upsell", 40])))
    report = load(api, saved(sheet_of(head, [4, "Upsell", cell])))
    assert any("no stored value, first in row 2" in warning for warning in report["warnings"]) == warned
    assert api.record("Upsell")["properties"]["amount"] == 40


def test_a_hidden_sheet_is_read_only_when_it_is_named(api):
    book = sheet_of(["Name", "Email", "City"], ["Ines Okafor", "ines@cedar.example", "Ely"])
    book.active.sheet_state = "hidden"
    book.active = book.create_sheet("Now")
    book.active.append(["Name"])
    book.active.append(["Marek Dunn"])
    load(api, saved(book))
    assert [one["name"] for one in records(api, "contact")] == ["Marek Dunn"]
    assert counts(load(api, saved(book), {"sheet": "Sheet"})) == {"created": 1}


def test_an_inline_text_is_read_once_and_without_its_phonetic_hint(api):
    rows = NAME_ROW + (
        b'<row><c t="inlineStr"><v>Lena Voss</v><is><t>Lena Voss</t></is></c></row>'
        b'<row><c t="inlineStr"><is><t>Oda Lind</t><rPh sb="0" eb="1"><r><t>oda</t></r></rPh></is></c></row>'
    )
    load(api, workbook(rows))
    assert sorted(one["name"] for one in records(api, "contact")) == ["Lena Voss", "Oda Lind"]


def test_the_strict_format_is_read(api):
    usual = zipfile.ZipFile(io.BytesIO(saved(sheet_of(["Name"], ["Lena Voss"]))))
    names = b"schemas.openxmlformats.org/spreadsheetml/2006/main", b"purl.oclc.org/ooxml/spreadsheetml/main"
    with zipfile.ZipFile(out := io.BytesIO(), "w") as strict:
        for path in usual.namelist():
            strict.writestr(path, usual.read(path).replace(*names))
    assert counts(load(api, out.getvalue())) == {"created": 1}


@pytest.mark.parametrize(
    ("code", "currency"),
    [("#,##0.00\\ [$€-407]", "EUR"), ('"£"#,##0', "GBP"), ("[$CHF] 0", "CHF"), ("[$-409]0.00", None)],
)
def test_a_cell_s_format_gives_its_currency(code, currency):
    book = sheet_of(["Deal Name", "Amount"], ["Upsell", 1.125])
    book.active["B2"].number_format = code
    with closing(sqlite3.connect("")) as disk:
        (line,) = formats.read(io.BytesIO(saved(book)), Mapping(), disk).lines
    assert (as_number(line.cells[1], None), currency_of(line.cells[1])) == (1.125, currency)
