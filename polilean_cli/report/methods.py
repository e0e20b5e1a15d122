"""A methods paragraph, ready to cite."""

from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.record import versions
from polilean_cli.report.words import count, listed, number, signed

_PAPER = (
    "Wong, F. M. F., Tan, C. W., Sen, S. and Chiang, M. (2016). Quantifying political leaning from tweets, retweets, "
    "and retweeters. IEEE Transactions on Knowledge and Data Engineering, 28(8), 2158–2172. "
    "doi:10.1109/TKDE.2016.2553667"
)
_SCORERS = {
    "political": "VADER (Hutto and Gilbert, 2014), adapted to political text",
    "ternary": "the paper’s ternary rule on VADER (Hutto and Gilbert, 2014)",
    "learned": "a model learned from labelled tweets",
}


def methods_section(report: ReportInputs) -> Section:
    libraries = versions()
    opening = (
        f"Political leaning was estimated with polilean {libraries.pop('polilean')}, which implements the method of "
        "Wong, Tan, Sen and Chiang (2016)."
    )
    least = report.study.users.min_retweets
    users = (
        f"Users with at least {count(least, report.link)} of scored sources took the mean of those sources’ scores "
        "(Eq. 11), and polarisation is the distance between the two sides’ means (Eq. 12)."
    )
    software = (
        f"The seed was {report.study.seed}, and the libraries were "
        f"{listed(f'{name} {release}' for name, release in libraries.items())}."
    )
    fitted = [] if report.findings.fit["fixed"] else [*_graph(report), *_events(report)]
    departures = f"The analysis departs from the paper as follows. {' '.join(_departures(report))}"
    return Section("methods", "Methods", paragraphs=[" ".join([opening, *fitted, users, software]), departures, _PAPER])


def _graph(report: ReportInputs) -> list[str]:
    settings, fit, link = report.study.sources, report.findings.fit, report.link
    sources = report.findings.sources.select(["name", "anchor", "is_named"]).to_pylist()
    anchors = [[source for source in sources if source["anchor"] == side] for side in (-1, 1)]
    left, right = (
        listed(source["name"] for source in side) if side[0]["is_named"] else count(len(side), "anchor account")
        for side in anchors
    )
    audience = "retweeters" if link == "retweet" else f"accounts linking to them ({', '.join(settings.relations)})"
    kept = "all pairs" if fit["neighbors"] is None else f"each source’s {count(fit['neighbors'], 'nearest neighbour')}"
    alpha = listed(dict.fromkeys(number(float(value)) for value in fit["alpha"]))
    return [
        f"The {len(sources):,} sources were the anchors and the accounts with the most {link}s among those with "
        f"at least {settings.min_retweeters:,} {audience}.",
        f"Their similarity was the {'cosine' if fit['similarity'] == 'cosine' else 'Jaccard index'} of their "
        f"audiences, kept for {kept}, and scaled with α = {alpha} (Eq. 8 and 9).",
        f"The scale was fixed by {left} at −1 ({report.sides.left}) and {right} at +1 ({report.sides.right}), and "
        f"Eq. 10 was solved {'with OSQP' if fit['solver'] == 'osqp' else 'by conjugate gradients'}.",
    ]


def _events(report: ReportInputs) -> list[str]:
    if not (used := report.findings.fit["events_used"]):
        return []
    sentences = [
        f"Its event term covered {count(used, 'event')}, with λ = {number(float(report.findings.fit['lambda']))}."
    ]
    if given := report.findings.events.given:
        sentences.append(f"For {given:,} of them y was given in advance.")
    return sentences


def _departures(report: ReportInputs) -> list[str]:
    sentences = list(report.findings.fit["departures"])
    if report.findings.events.scored:
        scorer = _SCORERS[report.study.sentiment.chosen_scorer]
        sentences.insert(0, f"Tweets were scored by {scorer}, in place of SentiStrength.")
    if report.findings.fit["blocs"]:
        sentences.append(f"Users with most of their {report.link}s in a third bloc were left out of users’ figures.")
    if threshold := report.findings.users.threshold:
        sentences.append(
            f"Users’ shares were counted from {signed(threshold)}, midway between the means of the two groups "
            "into which their scores fall."
        )
    return [*sentences, f"No figure is given for a group of fewer than {MIN_GROUP} accounts."]
