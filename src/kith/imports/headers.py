"""The headers that many systems write, and what they mean. A vendor's profile adds its own."""

import re
from collections.abc import Collection
from functools import cache

from kith.domain.registry import COMPANY, CONTACT, DEAL
from kith.imports import vendors
from kith.imports.spellings import plain
from kith.imports.vendors import VendorProfile

ACTIVITIES = ("note", "call", "email", "meeting", "task", "case")
# For each type of association: the types at the start and the end of its edges, and their relation.
ASSOCIATIONS = {
    "deal_contact": (DEAL, CONTACT, "deal_with"),
    "deal_company": (DEAL, COMPANY, "deal_with"),
    # A person may have a role at many companies, and works at one.
    "contact_company": (CONTACT, COMPANY, "related_to"),
}


def _meanings(**headers: str) -> dict[str, str]:
    return {header: meaning for meaning, listed in headers.items() for header in listed.split()}


# Headers are in the form that `plain` gives. Where several have one meaning, the earliest here wins.
ASSOCIATED_COMPANY = ("associatedcompany", "associatedcompanyprimary")
_COMPANY_NAME = f"""companyname company accountname account organizationname organization organisationname
    organisation organization1name orgname employer {" ".join(ASSOCIATED_COMPANY)}"""
_COMPANY_ID = """primaryassociatedcompanyid associatedcompanyidprimary associatedcompanyidsprimary
    associatedcompanyid associatedcompanyids accountid companyid organizationid organisationid orgid"""
_WEBSITE = "companydomainname companydomain domain domainname website websiteurl companywebsite"
_AGENT = "salesagent salesrep agent rep"
_ANY = _meanings(
    key="recordid id",
    name="name",
    valid_from="validfrom effectivefrom",
    valid_to="validto validuntil effectiveto",
    owner_id="ownerid",
    owner_name="ownername owner",
    other_owner="contactowner companyowner accountowner dealowner opportunityowner leadowner",
    owner_email="owneremail",
    city="city mailingcity billingcity address1city businesscity",
    country="country countryregion mailingcountry billingcountry address1country businesscountryregion",
)
MEANINGS = {
    CONTACT: _ANY
    | _meanings(
        key="contactid personid leadid employeeid userid customerid",
        name=f"fullname contactname personname employeename displayname contact person employee {_AGENT}",
        first_name="firstname givenname forename first",
        last_name="lastname familyname surname last",
        job_title="jobtitle position organizationtitle organization1title title",
        department="department organizationdepartment organization1department",
        company_name=_COMPANY_NAME,
        company_id=_COMPANY_ID,
        website_url=_WEBSITE,
        linkedin_url="linkedinurl linkedin linkedinprofile linkedinprofileurl",
        manager_name="managername managersname manager reportsto supervisor",
        manager_email="manageremail managersemail reportstoemail supervisoremail",
        owner_name="contactowner leadowner",
        manager_id="reportstoid managerid supervisorid",
    ),
    COMPANY: _ANY
    | _meanings(
        key="accountid companyid organizationid organisationid orgid",
        name=_COMPANY_NAME,
        website_url=f"{_WEBSITE} url",
        linkedin_url="linkedinurl linkedin linkedincompanypage",
        owner_name="companyowner accountowner",
        industry="industry",
        employee_count="employeecount numberofemployees employees",
        annual_revenue="annualrevenue",
        parent_company="parentcompany parentaccount parent subsidiaryof",
        parent_id="parentid parentaccountid parentcompanyid",
    ),
    DEAL: _ANY
    | _meanings(
        key="dealid opportunityid",
        name="dealname opportunityname title deal opportunity",
        stage="stage dealstage stagename",
        amount="amount value dealvalue closevalue",
        close_date="closedate expectedclosedate",
        company_name=_COMPANY_NAME,
        company_id=_COMPANY_ID,
        company_domain=_WEBSITE,
        contact_email="contactemail email",
        contact_id="contactid associatedcontactids contactpersonid personid",
        contact_person="contactperson contactname",
        owner_name=f"dealowner opportunityowner {_AGENT}",
    ),
}
# For an id column: its relation, the type that it points at, and the meaning of the column with that one's name.
LINKS = {
    (CONTACT, "company_id"): ("works_at", COMPANY, "company_name"),
    (CONTACT, "manager_id"): ("reports_to", CONTACT, "manager_name"),
    (COMPANY, "parent_id"): ("subsidiary_of", COMPANY, "parent_company"),
    (DEAL, "company_id"): ("deal_with", COMPANY, "company_name"),
    (DEAL, "contact_id"): ("deal_with", CONTACT, "contact_person"),
}
OWNER_LINK = ("owned_by", CONTACT, "owner_name")

EMAIL = re.compile(
    r"(work|business|primary|home|personal|other|secondary|additional|contact)?(e?mail)\d*"
    r"(address|addresses|value|work|home|other)?\d*"
)
PHONE = re.compile(
    r"(work|business|primary|main|home|other|mobile|cell|contact)?(phone|telephone|tel|mobile)\d*"
    r"(numbers?|value|work|home|mobile|other)?"
)
# Digits under such a header are a label, and no amount.
LABEL = re.compile(
    r"(^|_)(ids?|code|no|nr|sku|ref|key|vat|iban|ssn|ean|isbn|plz|pin|tel|ext|version)(_|$)"
    r"|zip|postal|postcode|phone|mobile|fax|number$"
)

_OF_DEALS = {"dealname", "dealstage", "opportunityname", "stagename", "opportunityid", "dealid"}
_OF_PEOPLE = {"firstname", "lastname", "givenname", "surname", "fullname", "jobtitle", "contactname"}
_OF_COMPANIES = {"industry", "sector", "annualrevenue", "numberofemployees", "employees", "billingcity"}


def is_known(header: str) -> bool:
    tables = (
        kind for profile in vendors.profiles().values() for kind in profile.objects if kind.header_starts
    )
    word = plain(min((table.unprefixed(header) for table in tables), key=len))
    return word in _known_words() or bool(EMAIL.fullmatch(word) or PHONE.fullmatch(word))


@cache
def _known_words() -> set[str]:
    listed = (table for profile in vendors.profiles().values() for table in profile.columns.values())
    return set().union(*MEANINGS.values(), *(_meanings(**table) for table in listed))


def meanings(profile: VendorProfile, record_type: str) -> dict[str, str]:
    """The meaning of each header in a file of records."""
    usual = MEANINGS.get(record_type) or _ANY | _meanings(
        key=plain(f"{record_type}id"), name=f"{plain(record_type)}name {plain(record_type)} title"
    )
    own = _listed(profile, record_type, "any")
    return own | {word: meaning for word, meaning in usual.items() if word not in own}


def activity_meanings(profile: VendorProfile) -> dict[str, str]:
    """The meaning of each header in a file of activities or associations."""
    return _listed(profile, "activity", "target", "any")


def _listed(profile: VendorProfile, *tables: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for vendor in (profile, vendors.generic()):
        for table in tables:
            for word, meaning in _meanings(**vendor.columns.get(table, {})).items():
                found.setdefault(word, meaning)
    return found


def likely_type(headers: Collection[str]) -> str:
    """For a file whose table no profile knows."""
    words = set(map(plain, headers))
    if words & _OF_PEOPLE - {"contactname"}:
        return CONTACT
    if words & _OF_DEALS or {"stage", "amount"} <= words:
        return DEAL
    of_contact = {MEANINGS[CONTACT].get(word) for word in words}
    named_company, site = words & set(_COMPANY_NAME.split()), words & set(_WEBSITE.split())
    if words & _OF_PEOPLE or (named_company and "name" in of_contact):
        return CONTACT
    if words & (_OF_COMPANIES | {"parentid", "parentcompany", "subsidiaryof"}):
        return COMPANY
    if any(map(EMAIL.fullmatch, words)):
        return CONTACT
    own_id = words & set(_COMPANY_ID.split()) and "key" not in of_contact
    return COMPANY if named_company or site or own_id else CONTACT
