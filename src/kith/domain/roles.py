"""The roles in a chat whose text is no person's word. It is searchable, and states no fact."""

# These instruct the model. An agent loop may put them anywhere in a history, and rewrite them on each turn.
PROMPT_ROLES = frozenset({"system", "developer"})
MACHINE_ROLES = PROMPT_ROLES | {"assistant", "ai", "model", "tool", "function"}


def is_machine(role: str | None) -> bool:
    return role is not None and role.lower() in MACHINE_ROLES
