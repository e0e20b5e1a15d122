"""Eq. 12, hashtag scores and group means, on a case small enough to work out.

The sources' scores are fixed at -1, -0.5, 0.5 and 1, so every figure follows by arithmetic.
"""

import itertools

import numpy as np
import pytest
from support import polilean, read_csv, tweet, write_jsonl, write_study

FAR_LEFT, LEFT, RIGHT, FAR_RIGHT, NO_SOURCE = 101, 102, 103, 104, 105
# Day, user, whom they retweet. By Eq. 11 the users score:
#   1: -1     2: -0.5   3: -0.5   4: 0.5     5: 1      with one retweet each
#   6: -0.75  7: 0.75   8: 0.25   9: -0.25   10: 1     with two or three
RETWEETS = [
    *[(1, 1, FAR_LEFT), (1, 2, LEFT), (1, 3, LEFT), (1, 4, RIGHT), (1, 5, FAR_RIGHT)],
    *[(2, 6, FAR_LEFT), (2, 7, RIGHT), (2, 8, LEFT), (2, 9, FAR_LEFT), (2, 10, FAR_RIGHT)],
    *[(4, 6, LEFT), (4, 7, FAR_RIGHT), (4, 8, FAR_RIGHT), (4, 9, RIGHT), (4, 10, NO_SOURCE), (4, 10, NO_SOURCE)],
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, ids = tmp_path_factory.mktemp("by-hand"), itertools.count(1)

    def post(day, user, *hashtags, hour=12, **fields):
        entities = {"hashtags": [{"text": hashtag} for hashtag in hashtags]}
        return tweet(next(ids), user, "text", f"2021-03-0{day} {hour:02}:00", entities=entities, **fields)

    records = [post(day, user, retweet_of=post(day, source)) for day, user, source in RETWEETS]
    records += [
        # Still 4 March in New York.
        post(5, 1, hour=3),
        post(3, 2),
        *[post(1, FAR_LEFT, "Tax"), post(1, FAR_LEFT, "Tax", "solo"), post(1, LEFT, "Tax"), post(1, FAR_RIGHT, "TAX")],
        # RIGHT's use is seen only through a retweet. Neither a user's own, nor one from another day, counts.
        *[post(1, FAR_RIGHT, "Wall"), post(1, LEFT, retweet_of=post(1, RIGHT, "Wall")), post(1, 3, "Wall")],
        *[post(4, FAR_LEFT, "Wall"), post(4, LEFT, "Wall")],
    ]
    write_jsonl(folder / "tweets.jsonl", records)
    (folder / "fixed.csv").write_text("user_id,handle,score\n101,u101,-1\n102,u102,-0.5\n103,u103,0.5\n104,u104,1\n")
    kinds = ["Quiet"] * 4 + ["quiet"] + ["loud"] * 4 + ["rare"]
    (folder / "labels.csv").write_text("user_id,side,kind\n" + "".join(f"{n},,{k}\n" for n, k in enumerate(kinds, 1)))
    study = write_study(
        folder,
        inputs=["tweets.jsonl"],
        labels="labels.csv",
        timezone="America/New_York",
        camps={"left": {"anchors": ["u101"]}, "right": {"anchors": ["u104"]}},
        events=[{"name": "First", "start": "2021-03-01", "end": "2021-03-01"}],
        sources={"fixed": "fixed.csv"},
        users={"min_retweets": 1},
        report={"hashtag_sources": 2},
    )
    polilean("report", "-c", study, "-w", folder / "work", "-j", 1)
    return folder / "work" / "report"


def figures(file, *columns):
    return [[float(row[column]) if row[column] else None for column in columns] for row in read_csv(file)]


def chance(report, camp, users):
    """The mean of these users' probabilities of the camp."""
    rows = {int(row["user_id"]): row for row in read_csv(report.parent / "solve/accounts.csv")}
    return pytest.approx(sum(float(rows[user][f"p_{camp}"]) for user in users) / len(users), abs=1e-5)


def test_shares_by_day_and_no_polarisation_with_under_five_users_on_a_side(report):
    first, second, third, _ = figures(report / "figures/polarisation.csv", "users", "left_share", "polarisation")
    # LEFT retweets RIGHT on the first day, and so is a user.
    assert first == [6, chance(report, "left", [1, 2, 3, 4, 5, LEFT]), None]
    assert second == [5, chance(report, "left", range(6, 11)), None]
    assert third == [1, None, None]


def test_shares_by_activity(report):
    quiet, loud = figures(report / "figures/activity.csv", "users", "mean_retweets", "right_share")
    assert quiet == [6, 1, chance(report, "right", [1, 2, 3, 4, 5, LEFT])]
    # User 10 is among them only because retweets of other accounts count as activity.
    assert loud == [5, 11 / 5, chance(report, "right", range(6, 11))]


def test_polarisation_is_the_distance_between_the_camps_means(report):
    (row,) = [row for row in read_csv(report / "tables/measures.csv") if row["measure"] == "polarisation"]
    # LEFT is a user of the left, with 0.5 by Eq. 11.
    left, right = np.array([-1, -0.5, -0.5, -0.75, -0.25, 0.5]), np.array([0.5, 1, 0.75, 0.25, 1])
    assert float(row["value"]) == pytest.approx(right.mean() - left.mean(), abs=1e-6)
    # Student's quantile for the smaller side is 2.776, and the jackknife errs on the wide side in so small a sample.
    welch = 2.776 * np.sqrt(left.var(ddof=1) / 6 + right.var(ddof=1) / 5)
    assert welch < float(row["high"]) - float(row["value"]) < 1.2 * welch


def test_a_hashtag_takes_the_mean_of_the_sources_that_used_it(report):
    found = {
        row["hashtag"]: (int(row["sources"]), float(row["score"])) for row in read_csv(report / "tables/hashtags.csv")
    }
    assert found == {"#Tax": (3, pytest.approx((-1 - 0.5 + 1) / 3)), "#Wall": (2, (1 + 0.5) / 2)}


def test_an_event_of_two_users_does_not_show_what_they_retweeted(report):
    assert figures(report / "tables/events.csv", "population", "Ax") == [[2, None]]


def test_only_groups_of_five_are_shown(report):
    rows = read_csv(report / "figures/by_kind.csv")
    assert {(row["group"], row["accounts"], float(row["mean"])) for row in rows} == {("Quiet", "5", -0.1)}
    assert sum(int(row["in_bin"]) for row in rows) == 5


def test_fixed_scores_have_no_sensitivity_and_the_page_says_why(report):
    assert not (report / "figures/sensitivity.svg").exists()
    assert "<code>sources.fixed</code> takes them from another" in (report / "index.html").read_text()
