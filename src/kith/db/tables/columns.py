"""Column shapes that the tables share."""

from typing import Any

from sqlalchemy import Column, DateTime, ForeignKeyConstraint, Integer, MetaData, Text
from sqlalchemy.types import TypeEngine

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
    }
)

# Ids and keys compare byte by byte, whatever the database's locale.
Id = Text(collation="C")
Timestamp = DateTime(timezone=True)


def required(
    name: str, kind: TypeEngine[Any] | type[TypeEngine[Any]], default: str | None = None
) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=default)


def scope_key() -> Column[int]:
    return Column("scope_id", Integer, primary_key=True, autoincrement=False)


def in_scope() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["scope_id"], ["scopes.id"], ondelete="CASCADE")


def part_of(table: str, column: str) -> ForeignKeyConstraint:
    """The row belongs to a row of the same scope, and goes when that one goes."""
    return ForeignKeyConstraint(
        ["scope_id", column], [f"{table}.scope_id", f"{table}.id"], ondelete="CASCADE"
    )
