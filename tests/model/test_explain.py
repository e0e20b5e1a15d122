import re

import numpy as np
import pytest
from scipy import sparse
from support import polilean, read_csv


def explain(study, work, *arguments, code=0):
    return polilean("explain", *arguments, "-c", study, "-w", work, code=code)


def test_a_source(copy_of):
    study, work = copy_of("worked-example")
    rows = read_csv(work / "solve" / "sources.csv")
    at = [row["handle"] for row in rows].index("source_09")
    text = explain(study, work, "@Source_09").stdout
    assert f"Score +0.471 (95% interval {float(rows[at]['score_low']):+.3f}" in text
    assert "12 retweets by 10 retweeters" in text
    assert re.search(r"0\.3039 +41% +\+1\.000  source_01", text)
    S = sparse.load_npz(work / "build" / "S.npz").toarray()
    similarities = [float(found) for found in re.findall(r"^ +(0\.\d{3}) +\d\.\d{4} ", text, re.MULTILINE)]
    assert similarities[:3] == pytest.approx(np.sort(np.delete(S[at], at))[::-1][:3], abs=5e-4)

    W = sparse.load_npz(work / "scale" / "W.npz").toarray()
    L = np.diag(W.sum(axis=1)) - W
    graph_alone = np.linalg.solve(L[2:, 2:], -L[2:, :2] @ [-1, 1])[at - 2]
    pulls = [float(pull) for pull in re.findall(r"([+-]\d\.\d{4})  (?:One|Two|Three)", text)]
    assert len(pulls) == 3
    assert sum(pulls) == pytest.approx(float(rows[at]["score"]) - graph_alone, abs=2e-4)
    assert float(re.search(r"move it by (\S+)\.", text)[1]) == pytest.approx(sum(pulls), abs=2e-4)

    hidden = explain(study, work, "source_09", "--pseudonymize").stdout
    assert "source_01" not in hidden
    pseudonym = re.search(r"\+1\.000  (anon_\w+)", hidden)[1]
    assert f"{pseudonym}: Right 100%\n  Score +1.000" in explain(study, work, pseudonym, "--pseudonymize").stdout


def test_users_and_mistakes(copy_of):
    study, work = copy_of("worked-example")
    users = read_csv(work / "solve" / "users.csv")
    text = explain(study, work, users[0]["user_id"]).stdout
    assert f"Score {float(users[0]['score']):+.3f}" in text
    assert f"As a user: {users[0]['retweets']} retweets" in text
    assert "Did you mean source_0" in explain(study, work, "sorce_03", code=1).stderr
