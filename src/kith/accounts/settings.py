"""An org's settings."""

from kith.accounts.registry import changing
from kith.db import budget
from kith.domain.registry import OrgSettings
from kith.errors import Invalid
from kith.runtime import Caller, Runtime
from kith.schemas.registry import SettingsPatch


def patch_settings(rt: Runtime, caller: Caller, patch: SettingsPatch) -> OrgSettings:
    given = patch.model_dump(exclude_unset=True)
    with changing(rt, caller) as change:
        if patch.defaults.entity_graph and rt.model is None:
            raise Invalid(
                "model_not_configured", "entityGraph needs a language model. Set KITH_LLM on the server."
            )
        old = change.registry.settings
        given["defaults"] = old.defaults.model_copy(update=given.get("defaults"))
        change.store(settings=old.model_copy(update=given))
        if change.registry.settings.monthly_token_budget != old.monthly_token_budget:
            budget.resume(change.conn, caller.org_id)
    return change.registry.settings
