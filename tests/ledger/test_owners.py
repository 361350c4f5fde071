"""An owner's name and the rep's own record are one, and a customer of that name is somebody else."""

import pytest

from tests.harness.shapes import named, relation
from tests.imports.files import keys, load, records

BY_NAME = "Deal ID,Deal Name,Company,Deal Owner\n1,Renewal,Larkfield,Pia Holm\n2,Pilot,Quillon,Pia Holm\n"
BY_ID = "Deal ID,Deal Name,Owner ID,Deal Owner\n1,Renewal,7,Pia Holm\n2,Pilot,7,Pia Holm\n"
REP = "Name,Email\nPia Holm,pia@seller.example\n"

either_order = pytest.mark.parametrize("order", [1, -1])


def owner_after(api, files):
    for content, record_type in files:
        load(api, content, {"type": record_type})
    owners = [edge["to"] for edge in api.edges(relationType="owned_by") if edge["from"]["type"] == "deal"]
    assert len(owners) == 2 and owners[0] == owners[1]
    return api.record(owners[0]["recordId"])


@either_order
@pytest.mark.parametrize("deals", [BY_NAME, BY_ID], ids=["name", "id"])
@pytest.mark.parametrize("users", [REP, "User ID,Name\n7,Pia Holm\n"], ids=["email", "id"])
def test_the_owner_and_the_rep_are_one_record(api, order, deals, users):
    owner = owner_after(api, [(deals, "deal"), (users, "contact")][::order])
    assert [one["recordId"] for one in records(api, "contact")] == [owner["recordId"]]
    assert not owner["isStub"]


@either_order
@pytest.mark.parametrize(
    "contacts",
    [
        "Name,Email\nPia Holm,pia@larkfield.example\n",
        "Name,Email,Company\nPia Holm,pia@gmail.com,Alder Mills\n",
        "Name,Company\nPia Holm,Alder Mills\n",
        "Contact ID,Name,Account ID\n3,Pia Holm,12\n",
        "Name,Email,Contact Owner\nPia Holm,pia@alder.example,Marek Dunn\n",
        REP + "Pia Holm,holm@alder.example\n",
    ],
    ids=["address", "company", "no key", "account", "owned", "two"],
)
def test_a_customer_or_one_of_several_namesakes_is_not_the_owner(api, order, contacts):
    owner = owner_after(api, [(BY_NAME, "deal"), (contacts, "contact")][::order])
    assert (owner["name"], owner["isStub"]) == ("Pia Holm", True)


@either_order
def test_the_rep_is_found_beside_a_customer_of_that_name(api, order):
    contacts = "Name,Email,Company\nPia Holm,pia@larkfield.example,Larkfield\nPia Holm,pia@seller.example,\n"
    owner = owner_after(api, [(BY_NAME, "deal"), (contacts, "contact")][::order])
    assert (keys(owner, "email"), len(records(api, "contact"))) == (["pia@seller.example"], 2)


def test_a_rep_is_looked_up_while_earlier_rows_of_the_batch_are_being_written(api):
    names = [f"Pia {surname}" for surname in ("Holm", "Lind", "Dunn", "Osei", "Reyl", "Berg")]
    owners = [relation("owned_by", named(name, "contact")) for name in names]
    api.batch({"type": "deal", "name": f"Deal {n}", "relations": [owner]} for n, owner in enumerate(owners))
    properties = {f"field_{n}": n for n in range(200)}
    reps = [
        {"name": name, "email": f"pia@s{n}.example", "properties": properties} for n, name in enumerate(names)
    ]
    assert [reply["promoted"] for reply in api.batch(reps)["items"]] == [True] * len(names)
