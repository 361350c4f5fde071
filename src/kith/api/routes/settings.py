"""An org's settings."""

from kith.api.routing import make_router
from kith.domain.registry import OrgSettings
from kith.orgs import registry
from kith.orgs.registry import read_registry
from kith.schemas.registry import SettingsPatch
from kith.web.access import Admin, Reader, Rt

router = make_router("Settings")


@router.get("/settings")
def get_settings(rt: Rt, caller: Reader) -> OrgSettings:
    return read_registry(rt, caller).settings


@router.patch("/settings")
def patch_settings(rt: Rt, caller: Admin, patch: SettingsPatch) -> OrgSettings:
    """Changes the settings that are given, and answers with all of them."""
    return registry.patch_settings(rt, caller, patch)
