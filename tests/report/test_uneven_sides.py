"""Shares of users where the sides are uneven and there is a third bloc, against the crowds they were drawn from."""

import numpy as np
from support import polilean, read_csv, write_study

# Of each crowd's retweets, the shares that go to the left's sources, the right's and the third bloc's.
TASTES = {
    "left": (700, [0.97, 0.03, 0]),
    "right": (150, [0.05, 0.95, 0]),
    "moderate_right": (150, [0.48, 0.52, 0]),
    "bloc": (250, [0.01, 0.01, 0.98]),
}
SOURCES = np.repeat([0, 1, 2], [40, 15, 10])


def test_moderates_count_with_their_side_and_a_third_blocs_audience_with_neither(tmp_path):
    random, lines = np.random.default_rng(0), ["from,to,count"]
    for crowd, (size, taste) in TASTES.items():
        appeal = (taste / np.bincount(SOURCES))[SOURCES]
        counts = random.multinomial(60, appeal, size)
        lines += [f"{crowd}{user},s{source},{counts[user, source]}" for user, source in np.argwhere(counts)]
    (tmp_path / "edges.csv").write_text("\n".join(lines))
    camps = {"left": {"anchors": ["s0"]}, "right": {"anchors": ["s40"]}}
    study = write_study(tmp_path, edges={"retweet": "edges.csv"}, camps=camps, model={"intervals": False})
    polilean("report", "-c", study, "-w", tmp_path / "work", "-j", 1)

    page = (tmp_path / "work/report/index.html").read_text(encoding="utf-8")
    assert "250 give most of them to a third bloc and are left out. Of the rest, 70% are closer to Left" in page
    assert "all of the sources outside third blocs keep their side" in page
    assert sum(int(row["users"]) for row in read_csv(tmp_path / "work/report/figures/activity.csv")) == 1000
