"""Amounts, times and spaces as CRMs write them."""

import pytest

from kith.imports.amounts import as_number, currency_of
from kith.imports.spellings import as_date
from tests.harness.client import ok
from tests.imports.files import counts, load, records


@pytest.mark.parametrize(
    ("cell", "number", "currency"),
    [
        ("$7,500", 7500, "USD"),
        ("￥3,400,000", 3_400_000, "JPY"),
        ("7.500\u00a0€", 7500, "EUR"),
        ("1.234,50 EUR", 1234.5, "EUR"),
        ("CHF 2'400.-", 2400, "CHF"),
        ("CA$8", 8, "CAD"),
        ("$8 AUD", 8, "AUD"),
        ("-R$ 12,50", -12.5, "BRL"),
        ("(£1.125)", -1.125, "GBP"),
        ("4 000 kr", 4000, None),
        ("3.5E6", 3_500_000, None),
    ],
)
def test_an_amount_has_its_number_and_currency(cell, number, currency):
    assert (as_number(cell, None), currency_of(cell)) == (number, currency)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("1711324800", "2024-03-25"),
        (1711377000000, "2024-03-25T14:30:00+00:00"),
        ("/Date(1711377000000)/", "2024-03-25T14:30:00+00:00"),
        ("2024-03-25 14:30:00.25+00", "2024-03-25T14:30:00.250000+00:00"),
        ("2024-03-25T14:30:00.000+0000", "2024-03-25T14:30:00+00:00"),
        ("2024-03-25 14:30:00 -0500 UTC", "2024-03-25T14:30:00-05:00"),
        ("3/25/2024 2:30\u202fPM", "2024-03-25T14:30:00+00:00"),
        ("Mar 25, 2024 at 2:30 p.m. PDT", "2024-03-25T14:30:00-07:00"),
        ("Mon Mar 25 2024 14:30:00 GMT+0100", "2024-03-25T14:30:00+01:00"),
        ("20240325T143000Z", "2024-03-25T14:30:00+00:00"),
        (20240325, "2024-03-25"),
    ],
)
def test_a_time_is_read(cell, moment):
    assert as_date(cell, None) == moment


def test_powers_of_ten_and_epoch_times_are_stored(api):
    load(api, "Deal Name,Amount,Close Date\nUpsell,3.5E6,1711324800000\nTrial,€40,2024-03-25 00:00:00+00\n")
    found = [one["properties"] for one in records(api, "deal")]
    assert sorted((one["amount"], one["close_date"][:10]) for one in found) == [
        (40, "2024-03-25"),
        (3_500_000, "2024-03-25"),
    ]


def test_an_id_in_powers_of_ten_is_refused(api):
    assert counts(load(api, "Deal ID,Deal Name\n3.5E6,Upsell\n8,Trial\n")) == {
        "created": 1,
        "rejectedRows": 1,
    }


def test_odd_spaces_are_spaces(api):
    load(api, "Name,Job\u00a0Title\nLena Voss,\u200bVP\u00a0of\u2009Sales\u00a0\n")
    where = [{"property": "job_title", "op": "eq", "value": "VP of Sales"}]
    found = ok(api.post("/v1/records/search", json={"where": where}))
    assert [one["name"] for one in found["items"]] == ["Lena Voss"]
