from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from click.testing import CliRunner

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.cli import main
from speechnorms.collector.rehearsal.client import Client, Refused
from speechnorms.collector.serving.server import Server
from speechnorms.collector.visiting.invitations import invite
from tests.collector.helpers import begin_visit, edit, exported, performance, say

pytestmark = pytest.mark.both_modes


def query_of(links, row=0):
    return dict(parse_qsl(urlsplit(links["link"][row]).query))


def outcome(*arguments, **options):
    try:
        begin_visit(*arguments, **options)
    except Refused as refusal:
        return refusal.code
    return "admitted"


def test_the_open_link_holds_its_cap_while_invitations_and_rehearsals_get_in(study, whisper):
    edit(study.folder / "study.toml", "[paid]", "[link]\nplaces = 3\n\n[paid]")
    with Server(study.folder, port=0, recogniser=whisper) as server, ThreadPoolExecutor(8) as pool:
        crowd = pool.map(lambda _: outcome(server.url, study), range(8))
        assert sorted(crowd) == ["admitted"] * 3 + ["full"] * 5
        personal = query_of(invite(study.folder, server.url, ["A1"]))
        assert outcome(server.url, study, arrival=personal) == "admitted"
        assert outcome(server.url, study, simulated=True) == "admitted"
        for wrong in ({"invite": "guess"}, {"rehearsal": "guess"}):
            assert outcome(server.url, study, arrival=wrong) == "bad_link"


def test_a_personal_link_is_one_visit_and_a_second_invitation_the_same_speaker(server, study):
    first = invite(study.folder, server.url, ["clinic-007", "clinic-008"])
    vowel = study.tasks[0]
    say(begin_visit(server.url, study, arrival=query_of(first)), vowel)
    rejoined = Client(server.url).put("visit", {"arrival": query_of(first)})
    assert rejoined["tasks"][vowel.name]["settled"]
    assert invite(study.folder, server.url, ["clinic-007", "clinic-008"]).equals(first)

    second = invite(study.folder, server.url, ["clinic-007", "clinic-008"], again=True)
    assert list(second["link"] == first["link"]) == [False, True]
    client = begin_visit(server.url, study, arrival=query_of(second))
    say(client, vowel, performance(vowel.prompt, seed=2))
    rows = exported(study)
    assert [row["speaker"] for row in rows] == [first["speaker"][0]] * 2
    assert rows[0]["visit"] != rows[1]["visit"]


@pytest.mark.only_mode("local")
def test_people_may_be_named_in_any_usual_way(study):
    url = "https://speech.example.org"
    [(label, pseudonym, link)] = invite(study.folder, url, "17").to_numpy()
    assert label == "17"
    sheet = pd.DataFrame({"Label": [17, None]})
    for labels in ([17], [" 17 ", "", None, "17"], sheet, [pseudonym]):
        assert list(invite(study.folder, f"{url}/", labels, again=True)["link"]) == [link]
    with pytest.raises(SpeechnormsError, match="not a study's address"):
        invite(study.folder, "speech.example.org", ["17"])


@pytest.mark.only_mode("local")
def test_a_list_of_people_may_have_a_title(study, tmp_path):
    (people := tmp_path / "people.csv").write_text("Spring clinic\n\nLabel\n007\n")
    arguments = ["invite", str(study.folder), "--url", "https://example.org", "--from", str(people)]
    assert CliRunner().invoke(main, arguments).output.split()[::3] == ["007"]


@pytest.mark.only_mode("local")
def test_a_table_of_links_is_replaced_unless_it_was_added_to(study, tmp_path):
    out = tmp_path / "links.csv"
    arguments = ["invite", str(study.folder), "A1", "--url", "https://example.org", "-o", str(out)]
    for _ in range(2):
        assert CliRunner().invoke(main, arguments).exit_code == 0
    pd.read_csv(out).assign(sent="yes").to_csv(out, index=False)
    assert "columns that you added" in CliRunner().invoke(main, arguments).output
    assert list(pd.read_csv(out)["sent"]) == ["yes"]


@pytest.mark.only_mode("local")
def test_the_return_address_gets_the_code_and_the_panel_s_id(study, whisper):
    address = 'return_url = "https://panel.example/done?c={code}&who={id}"'
    edit(study.folder / "study.toml", "[paid]", f"[link]\n{address}\n\n[paid]")
    with Server(study.folder, port=0, recogniser=whisper) as server:
        client = begin_visit(server.url, study, arrival={"id": "a&b=c"})
        for task in study.tasks:
            assert say(client, task)["visit"]["return"] is None
        state = client.put("visit/completion")
    code = state["completion_code"]
    assert state["return"]["url"] == f"https://panel.example/done?c={code}&who=a%26b%3Dc"
