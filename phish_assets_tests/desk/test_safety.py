import html
import re

import pytest

from phish_assets.alerts.settings import ReviewSettings
from phish_assets.errors import PhishError
from phish_assets.pages.addresses import linked, mark_lookalikes
from phish_assets.pages.links import Links
from phish_assets_tests.alerts.nights import AWKWARD, land_list, land_names
from phish_assets_tests.alerts.theft import FRIEND, PAID, SHOP
from phish_assets_tests.detectors.scenes import THIEF, VICTIM
from phish_assets_tests.helpers import DAY1, address

NORMAL = {"label": "normal"}


def test_another_sites_page_can_neither_read_nor_change_anything(open_desk):
    desk, path = open_desk(desk_url="https://desk.example"), f"/api/labels/{address(1)}"
    for headers, status in [
        ({"Host": "other.example:8000"}, 400),
        ({"Host": "127.0.0.1.other.example"}, 400),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ]:
        assert desk.get("/api/alerts", headers=headers).status_code == status
        assert desk.put(path, json=NORMAL, headers=headers).status_code == status
    from_a_mail = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert desk.post("/labels", data=NORMAL | {"address": address(1)}, headers=from_a_mail).status_code == 403
    assert "Nothing has been labelled" in desk.get("/labels", headers=from_a_mail).text
    assert "frame-ancestors 'none'" in desk.get("/").headers["Content-Security-Policy"]
    for host, origin in [("localhost:9", "http://localhost:9"), ("desk.example", "https://desk.example")]:
        assert desk.put(path, json=NORMAL, headers={"Host": host, "Origin": origin}).status_code == 200


def test_the_user_header_signs_labels_only_where_it_is_configured(open_desk):
    path, headers = f"/api/labels/{address(1)}", {"X-Forwarded-User": "Zoë".encode()}
    assert open_desk().put(path, json=NORMAL, headers=headers).json()["author"] == "ana"
    proxied = open_desk(desk_user_header="X-Forwarded-User")
    assert proxied.put(path, json=NORMAL, headers=headers).json()["author"] == "Zoë"
    assert proxied.delete(path).status_code == 403
    with pytest.raises(PhishError, match="PHISH_DESK_URL"):
        ReviewSettings(desk_url="https://example.org/desk")


@pytest.mark.parametrize(
    "onward", ["https://other.example/", "//other.example", "/\\other.example", "/\t/other.example"]
)
def test_a_label_never_leads_to_another_site(open_desk, onward):
    reply = open_desk().post("/labels", data=NORMAL | {"address": address(1), "onward": onward}, follow_redirects=False)
    assert reply.headers["Location"].startswith("/?done=")


def test_a_large_upload_is_refused_with_its_limit_also_if_it_hides_its_length(open_desk):
    desk = open_desk(desk_upload_mb=1)
    assert "Up to 1 MB" in desk.get("/scan").text
    refused = desk.post("/scan", files={"files": ("export.csv", b"x" * 1_000_001)})
    assert (refused.status_code, "at most 1 MB" in refused.text) == (413, True)
    chunks = iter([b"addresses=", b"x" * 1_000_001])
    assert (
        desk.post("/screen", content=chunks, headers={"Content-Type": "application/x-www-form-urlencoded"}).status_code
        == 413
    )


def test_mistakes_get_a_page_that_says_what_to_do(open_desk):
    desk = open_desk()
    for path, status, said in [
        ("/", 200, "<code>phish run</code>"),
        ("/health", 200, "No night has been run yet"),
        (f"/accounts/{address(1)}", 200, "no history held"),
        ("/accounts/0x12", 400, "0x12"),
        ("/search?q=<b>", 400, "&lt;b&gt;&#34; is not an address"),
        ("/search?q=A-0123456789", 400, "There is no alert A-0123456789"),
        ("/?sort=colour", 422, "<code>sort</code>"),
        ("/nowhere", 404, "There is no such page"),
        ("/api/accounts/0x12", 400, '{"detail":'),
        ("/api/alerts", 200, "[]"),
        (f"/api/alerts?night={DAY1}", 400, "has not been run"),
    ]:
        reply = desk.get(path)
        assert (reply.status_code, said in reply.text) == (status, True), path


@pytest.mark.slow
def test_no_link_changes_anything_or_is_dead_and_hostile_text_stays_text(robbed, open_desk):
    awkward = " ".join(AWKWARD)
    land_names(robbed, DAY1, {900 + 1: awkward})
    land_list(robbed, DAY1, awkward, "normal", 1)
    desk = open_desk()
    desk.put(f"/api/labels/{THIEF}", json={"label": "unsure", "note": awkward})
    landed = sorted(robbed.landing.glob("*/*"))
    starts = ["/", f"/accounts/{VICTIM}", f"/accounts/{address(1)}", f"/accounts/{THIEF}"]
    pages = {path: desk.get(path) for path in starts}
    linked_to = {
        html.unescape(url) for page in pages.values() for url in re.findall(r'(?:href|src)="(/.*?)"', page.text)
    }
    pages |= {url: desk.get(url) for url in linked_to if not re.fullmatch(r"/accounts/\w+", url)}
    assert {page.status_code for page in pages.values()} == {200}
    assert sorted(robbed.landing.glob("*/*")) == landed
    for url in ("/", starts[2], starts[3], "/labels", f"{starts[2]}/trace"):
        assert "=1+1 &lt;b&gt;x&lt;/b&gt;" in pages[url].text, url
    assert not any("<b>x" in page.text or "\u202e" in page.text for page in pages.values())
    victim = pages[starts[1]].text
    assert "US&lt;U+0414&gt;T&lt;U+200B&gt;&lt;U+202E&gt;" in victim
    picture = victim[victim.index('<svg class="diagram"') : victim.index("</svg>")]
    assert f'href="/accounts/{PAID}"' in picture
    assert f'data-copy="{PAID}"' in picture


def test_only_the_digits_in_which_lookalikes_differ_are_marked():
    page = mark_lookalikes(linked(f"{FRIEND} {PAID} {SHOP}", Links(None)))
    assert re.findall(r">(\w+)<mark>(\w+)</mark>(\w+)<", page) == [
        (one[:6], one[6:-6], one[-6:]) for one in (FRIEND, PAID)
    ]
    assert len(set(re.findall(r'style="(.*?)"', page))) == 3
