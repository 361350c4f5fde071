"""Rows that were written in an earlier folding become those that today's code writes."""

import psycopg
import regex

from kith.config import Settings
from kith.db.engine import connect
from kith.db.migrate import migrate
from kith.domain.language import folding

STORED = [
    "SELECT value, key, short_key, folded FROM identities WHERE scope_id = %s",
    "SELECT value::text, folded::text FROM property_values WHERE scope_id = %s",
    """SELECT text, key FROM mentions n JOIN memories m ON (m.scope_id, m.id) = (n.scope_id, n.memory_id)
        WHERE n.scope_id = %s""",
    "SELECT term, shelf, frequency, length FROM postings WHERE scope_id = %s",
    "SELECT term, shelf, memories FROM term_counts WHERE scope_id = %s",
    "SELECT shelf, memories, length FROM shelves WHERE scope_id = %s",
    "SELECT term FROM record_terms WHERE scope_id = %s",
    "SELECT count(*) FROM memory_vectors WHERE scope_id = %s",
]


def fill(api):
    api.save(
        email="a@mail.example", name="Þóra Bjørk", content="Sails often.", properties={"likes": ["Ħamrun"]}
    )
    api.save(email="b@mail.example", name="Thora Bjork", properties={"city": "Örebro"})
    api.save(email="c@mail.example", name="Łucja D´Amico", content="Met Þóra Bjørk and Maeve O`Brien.")
    api.save(email="d@mail.example", name="Maeve O'Brien", content="Lucja Damico wrote.")
    api.document(name="Trip", value="# Ħamrun\n\nAsk Maeve Oʼbrien.")
    api.settle()


def test_an_upgrade_gives_the_rows_of_a_fresh_save(start_server, database_url, monkeypatch):
    api = start_server(database_url=database_url).org()
    fill(api.scope("fresh"))
    with monkeypatch.context() as earlier:
        earlier.setattr(folding, "_PLAIN_LETTERS", {})
        earlier.setattr(folding, "_OTHER_APOSTROPHE", regex.compile("’"))
        fill(api.scope("old"))
    with psycopg.connect(database_url, autocommit=True) as conn:
        scopes = dict(conn.execute("SELECT name, id FROM scopes"))

        def rows(scope):
            return [sorted(conn.execute(sql, [scopes[scope]]), key=str) for sql in STORED]

        for table in ("identities", "property_values"):
            conn.execute(f"UPDATE {table} SET folded = NULL WHERE scope_id = %s", [scopes["old"]])
        conn.execute("UPDATE scopes SET data_version = 1 WHERE name = 'old'")
        assert all(old != fresh for old, fresh in zip(rows("old")[:5], rows("fresh")[:5], strict=True))
        engine = connect(database_url, Settings())
        migrate(engine)
        engine.dispose()
        assert rows("old") == rows("fresh")
    assert len(api.scope("old").pages("/v1/records", name="thora bjork")) == 2
