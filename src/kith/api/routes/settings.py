"""An org's settings."""

from kith.accounts import settings
from kith.accounts.registry import read_registry
from kith.api.access import Admin, Reader, Rt
from kith.api.routing import make_router
from kith.domain.registry import OrgSettings
from kith.schemas.registry import SettingsPatch

router = make_router("Settings")


@router.get("/settings")
def get_settings(rt: Rt, caller: Reader) -> OrgSettings:
    return read_registry(rt, caller).settings


@router.patch("/settings")
def patch_settings(rt: Rt, caller: Admin, patch: SettingsPatch) -> OrgSettings:
    """Changes the settings that are given, and answers with all of them."""
    return settings.patch_settings(rt, caller, patch)
