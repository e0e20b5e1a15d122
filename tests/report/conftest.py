import itertools
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import tweet, write_jsonl, write_study

# Pairs of labels in a figure that overlap, and labels that the figure's edge cuts.
COLLISIONS = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
  if (!svg.checkVisibility()) return [];
  const frame = svg.getBoundingClientRect();
  const boxes = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const shared = (a, b) => Math.min(
    Math.min(a.right, b.right) - Math.max(a.left, b.left), Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
  const cut = (box) => Math.max(
    frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom) > 1;
  return boxes.flatMap(([text, box], index) => [
    ...(cut(box) ? [`${text} is cut`] : []),
    ...boxes.slice(0, index).filter(([, other]) => shared(box, other) > 1).map(([other]) => `${text} covers ${other}`),
  ]);
})"""


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report. Any console message, script error or request for another resource fails the test."""
    page, troubles = browser.new_page(), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))

    def open_report(work):
        page.goto((work / "report" / "index.html").as_uri())
        return page

    yield open_report
    page.close()
    assert troubles == []


@pytest.fixture
def layout_faults():
    def find(page):
        page.evaluate("document.querySelectorAll('details').forEach((details) => details.open = true)")
        faults = []
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.locator("figure svg:visible").count() == page.locator("figure").count() > 0
            faults += page.evaluate(COLLISIONS)
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.append(f"the page is wider than {width}")
        return faults

    return find


@dataclass
class Town:
    """A study that mentions accounts wherever it can, and puts markup wherever text goes."""

    study: Path
    # Handles by id.
    accounts: dict[int, str]
    nameable: set[int]
    former_handle: str = "formerly_qx"
    markup: str = "=</script><b>$x^$&amp;"


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    folder, draw, ids = tmp_path_factory.mktemp("town"), random.Random(0), itertools.count(1)
    # Even ids are on the left. Those of the first six sources have large audiences.
    sources, users = range(7700000, 7700030), range(8800000, 8800120)
    letters = ["".join(pair) for pair in itertools.product("bcdfghjklmnpq", repeat=2)]
    accounts = {
        account: f"{'Qx' if account % 3 else 'qx_'}{letters[n]}zz" for n, account in enumerate([*sources, *users])
    }
    labelled = [*sources[:2], *sources[10:22]]
    town = Town(folder / "study.yaml", accounts, {*sources[:6], *sources[10:12]})
    small, other_small, user, excluded = (accounts[one] for one in (sources[28], sources[29], users[0], users[1]))
    accounts[sources[4]] = town.markup

    def post(day, author, text="", hashtags=(), **fields):
        entities = {"hashtags": [{"text": hashtag} for hashtag in hashtags]}
        fields.setdefault("handle", accounts[author])
        return tweet(next(ids), author, text, f"2021-03-0{day} 12:00", entities=entities, **fields)

    records = [post(1, sources[27], handle=town.former_handle)]
    hashtags = [small, f"Team{other_small}", user.upper(), town.former_handle, accounts[sources[0]], town.markup]
    for day in range(2, 6):
        records += [post(day, source, hashtags=hashtags) for source in sources if source % 2]
        for account in users:
            side = account % 2 if draw.random() < 0.95 else 1 - account % 2
            chosen = [*draw.sample(sources[side:6:2], 2), *draw.sample(sources[6 + side :: 2], 1)]
            records += [post(day, account, retweet_of=post(day, source)) for source in chosen]
            records.append(post(day, account, f"{'owls' if side else 'larks'} are great {user}"))
    (folder / small).mkdir()
    write_jsonl(folder / small / f"tweets_{user}_2021.jsonl", records[::2])
    write_jsonl(folder / f"{users[2]}.jsonl", records[1::2])
    rows = [
        f"{accounts[one]},{'right' if one % 2 else 'left'},{town.markup if one % 2 else '@' + other_small},"
        f"about {accounts[one]},{one}\n"
        for one in [*labelled, *users[10:20]]
    ]
    (folder / "labels.csv").write_text("handle,side,type,bio,old_id\n" + "".join(rows))
    left = {"name": f"Larks {town.markup}", "anchors": [accounts[sources[0]]], "known": [small]}
    right = {"name": "_梟 and a very long name for a camp", "anchors": [str(sources[1])]}
    write_study(
        folder,
        name=f"{town.markup} around @{user} and {accounts[sources[0]]}",
        inputs=[small, f"{users[2]}.jsonl"],
        labels="labels.csv",
        camps={
            "left": left | {"keywords": ["larks", accounts[sources[0]].lower(), f"{small}*"]},
            "right": right | {"keywords": ["owls", f"@{other_small}"]},
        },
        events=[
            {"name": town.markup, "start": "2021-03-02", "end": "2021-03-03"},
            {"name": f"{other_small} speaks", "start": "2021-03-04", "end": "2021-03-05"},
            {"name": f"{small} is silent", "start": "2021-04-01", "end": "2021-04-01"},
        ],
        filter={"exclude_accounts": [excluded, "qx_absent"]},
        sentiment={"words": {accounts[users[2]].lower(): 2}},
        model={"refine": ["audience", "center"]},
        report={"name_from": 40, "public": [accounts[sources[10]], str(sources[11])]},
        timme={"epochs": 2},
    )
    return town
