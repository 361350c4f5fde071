"""Import contracts keep other packages from the ledger's staging. This keeps them from writing its tables in SQL."""

import re
from pathlib import Path

from sqlalchemy import Table

import kith
from kith.db.tables import facts, records, sources

SOURCE = Path(kith.__file__).parent
TABLES = {
    value.name
    for module in (facts, records, sources)
    for value in vars(module).values()
    if isinstance(value, Table)
} - {"dismissals"}
NAMES = "|".join(TABLES)
WRITE = re.compile(
    rf"""(?:INSERT INTO|UPDATE|DELETE FROM) (?:{NAMES})\b|(?:insert|update)\(\s*(?:[\w.]+,\s*)?"(?:{NAMES})\""""
)


def test_only_the_ledger_writes_records_and_facts():
    writers = {
        path.relative_to(SOURCE).parts[0] for path in SOURCE.rglob("*.py") if WRITE.search(path.read_text())
    }
    assert writers == {"ledger"}
