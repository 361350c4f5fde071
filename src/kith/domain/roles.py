"""The roles in a chat whose text is no person's word. It is searchable, and states no fact."""

MACHINE_ROLES = frozenset({"assistant", "ai", "model", "system", "developer", "tool", "function"})


def is_machine(role: str | None) -> bool:
    return role is not None and role.lower() in MACHINE_ROLES
