"""The client commands, run in this process against a real server."""

import io
import json
import shlex
import sys
from types import SimpleNamespace

import pytest

from kith import cli

OLA = "ola@quillon.example"


@pytest.fixture
def kith(server, api, tmp_path, monkeypatch, capsys):
    for name, value in {"URL": server.url, "API_KEY": api.key, "DATA_DIR": tmp_path}.items():
        monkeypatch.setenv(f"KITH_{name}", str(value))

    def run(command, input=b""):
        monkeypatch.setattr(sys, "argv", shlex.split(command))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(out=out, err=err, exit=ended.value.code)

    return run


def test_the_demo_shows_the_same_twice_and_can_be_removed(kith, client):
    demo = client.scope("demo")
    first = kith("kith demo").out
    for shown in [
        "Ines Okafor works_at Larkfield Robotics  [declared]",
        "Ines Okafor reports_to Marek Dunn  [property_inference]",
        "Ines Okafor mentions Tomas Reyl  [pattern_inference]",
        "a stub: marek@larkfield.example",
        "-> Helga Brandvold, CEO",
        "2024-04-15  Priya Venn works_at Quillon Analytics",
        "today       Priya Venn works_at Saltmarsh Health",
        "a note says 'Head of Procurement'",
        "Katherine Orrel and Kate Orrel",
        "greta@tallis-audit.example",
    ]:
        assert shown in first
    changes = list(demo.list_changes(page_size=1000))
    assert kith("kith demo").out == first
    tour = json.loads(kith("kith demo --json").out)
    assert list(demo.list_changes(page_size=1000)) == changes
    assert list(client.list_records()) == []

    for command, answer in zip(
        tour["commands"], ["single sign-on", "Quillon", "yearly invoices"], strict=True
    ):
        assert answer in kith(command).out
    own = demo.save(email=OLA).record_id
    kith(tour["remove"])
    assert [record.record_id for record in demo.list_records()] == [own]
    assert list(demo.list_documents()) == []
    assert "holds other data" in kith("kith demo").exit


def test_save_takes_standard_input_relations_and_switches(kith, client):
    done = kith(
        f"kith save - --email {OLA} --name Ola -p hives:=3 -p zip=01234 -p manager_email=pia@quillon.example "
        "-r works_at=quillon.example -r 'colleague_of=name:Sam Roe' -r adores=x.example --collection-graph",
        "Ola aß Honig.".encode(),
    )
    assert "Ola colleague_of Sam Roe (stub)" in done.out
    assert "Dropped" in done.err
    assert client.get_record(OLA).properties.items() >= {"hives": 3, "zip": "01234"}.items()
    assert {edge.relation_type for edge in client.list_edges()} == {"works_at", "colleague_of", "reports_to"}
    assert json.loads(kith("kith recall Honig --json").out)["memories"][0]["text"] == "Ola aß Honig."
    assert "Pending jobs: 0" in kith("kith status").out


def test_save_pins_and_takes_metadata(kith, client):
    kith("kith save 'No calls.' --email ola@quillon.example --pinned --metadata url=a --metadata page:=2")
    (memory,) = client.list_memories("ola@quillon.example")
    assert (memory.pinned, memory.metadata) == (True, {"url": "a", "page": 2})


def test_saved_text_cannot_steer_the_terminal(kith, client):
    text = "Bees [red]sting[/red] \x1b]0;title\x07 \x9b2J \u202e \x08"
    client.save(email=OLA, name=text, content=text)
    client.save(email="pia@quillon.example", name=text)
    printed = [
        kith("kith recall bees").out,
        kith(f"kith save --email sam@quillon.example -r reports_to={OLA}").out,
        kith(f"kith recall --about {shlex.quote(text)}").exit,
        as_json := kith("kith recall bees --json").out,
    ]
    for output in printed:
        assert "[red]sting[/red]" in output.replace("\\", "")
        assert not set(output) & set("\x1b\x07\x9b\u202e\x08")
    assert json.loads(as_json)["memories"][0]["text"] == text


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("kith save hello", "--email"),
        (f"kith save - --email {OLA}", "not UTF-8"),
        (f"kith save --email {OLA} -r works_at=Quillon", "name:"),
        (f"kith save --email {OLA} -p hives:=three", "not JSON"),
        ("kith recall", "--about"),
        ("kith recall bees --as-of soon", "RFC 3339"),
    ],
)
def test_errors_say_what_to_change(kith, command, said):
    done = kith(command, b"\xff")
    assert done.exit
    assert said in f"{done.exit} {done.err}"


def test_every_command_is_found_by_its_name():
    from typer.main import get_command

    assert set(get_command(cli.app_for("")).commands) == set(cli._MODULES)
    assert all(name in get_command(cli.app_for(name)).commands for name in cli._MODULES)
