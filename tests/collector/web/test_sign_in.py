"""Signing in to the dashboard, and out of it."""

import shutil

import pytest

from speechnorms.collector.backups import back_up, restore
from speechnorms.collector.web import create_app
from speechnorms.collector.web.dashboard import sign_in_path
from tests.collector.web.test_dashboard import Researcher


def cookie_of(researcher):
    name = researcher.app.config["SESSION_COOKIE_NAME"]
    return researcher.client.get_cookie(name, path="/dashboard")


def status_with(app, cookie):
    browser = app.test_client()
    browser.set_cookie(app.config["SESSION_COOKIE_NAME"], cookie.value, path="/dashboard")
    return browser.get("/dashboard/").status_code


@pytest.mark.both_modes
def test_signing_out_ends_every_copy_of_the_cookie_on_every_node(study):
    nodes = [create_app(study.folder) for _ in range(2)]
    researcher, colleague = map(Researcher, nodes)
    first = cookie_of(researcher)
    researcher.client.get(sign_in_path(researcher.app))
    second = cookie_of(researcher)
    assert second.key == cookie_of(colleague).key
    assert [status_with(node, second) for node in nodes] == [200, 200]
    researcher.post("sign-out")
    assert {status_with(node, cookie) for node in nodes for cookie in (first, second)} == {302}
    assert colleague.get("").status_code == 200


def test_a_request_without_the_cookie_signs_nobody_out(study):
    """A browser sends no cookie to `//dashboard/`, but keeps the one that comes back."""
    app = create_app(study.folder)
    stranger = app.test_client()
    assert stranger.get("/dashboard/review", follow_redirects=True).status_code == 401
    assert stranger.get_cookie(app.config["SESSION_COOKIE_NAME"], path="/dashboard") is None


def test_a_restore_revives_no_session(study, tmp_path):
    researcher = Researcher(create_app(study.folder))
    back_up(study.folder, tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "restored")
    assert status_with(create_app(tmp_path / "restored"), cookie_of(researcher)) == 302


def test_two_studies_on_one_host_keep_their_cookies_apart(study, tmp_path):
    copy = shutil.copytree(study.folder, tmp_path / "copy")  # It even has the same secret.
    one, other = (Researcher(create_app(folder)) for folder in (study.folder, copy))
    assert cookie_of(one).key != cookie_of(other).key


@pytest.mark.parametrize(
    ("asked", "headers", "reached"),
    [
        ("review?search=a+%26+b&page=2", {}, "review?search=a+%26+b&page=2"),
        ("visits/%5Cx%0D%0A%3F", {}, "visits/%5Cx%0D%0A%3F"),
        ("sign-in?next=//elsewhere.invalid&page=//elsewhere.invalid", {}, ""),
        ("takes/t/waveform.svg", {"Sec-Fetch-Dest": "image"}, ""),
        ("sign-out", {}, ""),
    ],
)
def test_signing_in_leads_to_the_page_asked_for_and_to_no_other_site(
    study, asked, headers, reached
):
    browser = create_app(study.folder).test_client()
    browser.get(f"/dashboard/{asked}", headers=headers)
    right = {"secret": (study.data_folder / "secret").read_text()}
    assert browser.post("/dashboard/sign-in", data={"secret": "typo"}).status_code == 401
    assert browser.post("/dashboard/sign-in", data=right).location == f"/dashboard/{reached}"
    assert browser.post("/dashboard/sign-in", data=right).location == "/dashboard/"


def test_a_tablets_history_holds_no_working_sign_in_link(study):
    app = create_app(study.folder)
    tablet, used, unused = app.test_client(), sign_in_path(app), sign_in_path(app)
    assert [tablet.get(used).status_code for _ in range(2)] == [302, 302]
    tablet.post("/dashboard/hand-over")
    assert [tablet.get(link).status_code for link in (used, unused)] == [401, 302]
