"""The web domain that a link leads to, found without fetching anything."""

import unicodedata
from functools import cache
from urllib.parse import urlsplit

from publicsuffixlist import PublicSuffixList

from polilean_cli.tables.sql import literal

# One that ends in an ellipsis was cut, and may have lost the end of its domain.
_IN_TEXT = r"""(?i)(?:^|[\s(])((?:https?://|www\.)[^\s<>"…]*[\pL\pN/])(?:[.,;:!?)'"”’]|\.\.)?(?:\s|$)"""
# Copies of a page, whose address holds that of the original.
_WRAPPER = (
    r"(?i)^https?://(?:[^/]*\.ampproject\.org/[cv]|(?:www\.)?google\.[a-z.]+/amp|web\.archive\.org/web/\w+)"
    r"/(?:s/|https?://)?"
)
# The shape of a short link: a short name under a country's suffix, and then only a code in mixed case.
_SHORT_LINK = r"https?://(\w+\.)?\w{1,8}\.\w\w/\w{1,8}[A-Z]\w{0,8}/?"
_PLATFORMS = "twitter.com x.com t.co twimg.com twitpic.com pscp.tv periscope.tv vine.co bsky.app bsky.social"
_SHORTENERS = """
    bit.ly bitly.com j.mp ow.ly owl.li ht.ly buff.ly dlvr.it ift.tt goo.gl g.co tinyurl.com tiny.cc is.gd v.gd rb.gy
    cutt.ly rebrand.ly t.ly shorturl.at trib.al fb.me lnkd.in wp.me tmblr.co ebx.sh shr.gs shar.es dld.bz ln.is po.st
    su.pr tr.im ff.im sco.lt flip.it paper.li zpr.io hubs.ly hubs.la spr.ly mailchi.mp eepurl.com apple.news smart.link
    linktr.ee disq.us adf.ly ampproject.org"""
# By the site that each one leads to, the short names that a site keeps for itself.
_OWN_SHORTENERS = {
    "abcnews.com": "abcn.ws",
    "amazon.com": "amzn.to",
    "apnews.com": "apne.ws",
    "bbc.co.uk": "bbc.in",
    "bloomberg.com": "bloom.bg",
    "cbsnews.com": "cbsn.ws",
    "cnbc.com": "cnb.cx",
    "cnn.com": "cnn.it",
    "dailymail.co.uk": "dailym.ai",
    "economist.com": "econ.st",
    "facebook.com": "fb.watch",
    "foxnews.com": "fxn.ws",
    "huffpost.com": "huff.to",
    "independent.co.uk": "ind.pn",
    "instagram.com": "instagr.am",
    "latimes.com": "lat.ms",
    "lemonde.fr": "lemde.fr",
    "nbcnews.com": "nbcnews.to",
    "npr.org": "n.pr",
    "nytimes.com": "nyti.ms",
    "politico.com": "politi.co",
    "reuters.com": "reut.rs",
    "spectator.co.uk": "specc.ie",
    "spiegel.de": "spon.de",
    "telegraph.co.uk": "tgr.ph",
    "theatlantic.com": "theatln.tc",
    "theguardian.com": "gu.com",
    "thehill.com": "hill.cm",
    "thetimes.co.uk": "thetim.es",
    "time.com": "ti.me",
    "usatoday.com": "usat.ly",
    "washingtonexaminer.com": "washex.am",
    "washingtonpost.com": "wapo.st",
    "youtube.com": "youtu.be",
}
_LEADS_TO = {short: site for site, short in _OWN_SHORTENERS.items()}
_LEFT_OUT = frozenset(f"{_PLATFORMS} {_SHORTENERS}".split())

# SQL for the links of a row of `tweets`, and for two facts about a `link`.
LINKS = f"""
    CASE WHEN len(urls) = 0 AND (contains(text, '://') OR contains(text, 'www.'))
    THEN regexp_extract_all(replace(text, ' ', '  '), {literal(_IN_TEXT)}, 1) ELSE urls END"""
SITE = f"""
    CASE WHEN contains(link, '/amp/') OR contains(link, '.org/') AND regexp_matches(link, {literal(_WRAPPER)})
        THEN split_part(regexp_replace(regexp_replace(link, {literal(_WRAPPER)}, ''), '^\\w+://', ''), '/', 1)
    ELSE split_part(link, '/', if(instr(link, '://') BETWEEN 1 AND 6, 3, 1)) END"""
IS_SHORT = f"CASE WHEN strlen(link) < 36 THEN regexp_full_match(link, {literal(_SHORT_LINK)}) ELSE false END"


def domain_of(site: str, is_short: bool) -> str | None:
    """The registered domain, or None for the platform, a link shortener or a broken address.

    `site` is what stands between a link's scheme and its path, and `is_short` says that most links to it are codes.
    """
    try:
        labels = (urlsplit(f"//{site}").hostname or "").rstrip(".").removeprefix("www.").split(".")
        host = ".".join(label[4:].encode().decode("punycode") if label[:4] == "xn--" else label for label in labels)
    except ValueError:
        return None
    domain = _suffixes().privatesuffix(unicodedata.normalize("NFKC", host))
    if not domain or domain[-1].isdigit() or not domain.isprintable() or domain in _LEFT_OUT:
        return None
    return _LEADS_TO.get(domain, None if is_short else domain)


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_encoded_idn=False)
