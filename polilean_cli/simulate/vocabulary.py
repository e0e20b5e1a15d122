"""The words of a made-up country, in which the Meadow Party is furthest left and the Granite Party furthest right."""

from dataclasses import dataclass


def _list(phrases: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in phrases.split("|"))


REGIONS = _list("Coast | Highlands | Capital | Lakes | Plains | Islands")
# Each event with its hashtag.
EVENTS = {
    "Manifesto launch": "Manifesto",
    "First debate": "Debate1",
    "Leaked memo": "TheMemo",
    "Jobs report": "JobsReport",
    "Harbour strike": "HarbourStrike",
    "Second debate": "Debate2",
    "Budget vote": "BudgetVote",
    "Flood inquiry": "FloodInquiry",
    "Town hall": "TownHall",
    "Court ruling": "TheRuling",
    "Last debate": "LastDebate",
    "Closing rallies": "FinalRally",
}
# Each type of source with the endings of its handles.
SOURCE_TYPES = {
    "political": _list("Caucus | Ward | Bench | Branch"),
    "media": _list("Ledger | Wire | Gazette | Radio"),
    "pundit": _list("Notes | Take | Column | Memo"),
    "campaign": _list("Action | Voices | League | Forum"),
    "parody": _list("Jester | Satire | Puppet | Spoof"),
}
PLACES = _list("""Harbour | Ridge | Canal | Orchard | Beacon | Quarry | Ferry | Summit | Delta | Lantern | Foundry |
    Market | Tundra | Estuary | Bridge | Upland | Copper | Willow | Signal | Anvil | Compass | Prairie | Lagoon""")
MOODS = _list("""quiet | rusty | amber | misty | brisk | sleepy | tidal | woolly | dusty | minty | foggy | lanky |
    salty | mossy | nimble | plaid | windy | inky | toasty | chalky | rainy | pebbly | snowy""")
THINGS = _list("""otter | kettle | heron | turnip | badger | teapot | moth | walrus | acorn | newt | kayak | radish |
    gecko | bagel | puffin | comet | yak | fern | tuba | squid | scone | vole | kite | lemur | cactus""")

OPENERS = _list("""| | | | | Honestly, | So | Just in: | Tonight: | Look, | Once again | Reminder: | For the record, |
    I think | Turns out | Let’s face it: | Heard on the bus: | Apparently | Update: | Hmm, | Say what you will, |
    After today, | My take: | It’s clear | Thread: | This week | Even my neighbour says | New poll:""")
# Naming two parties, and naming none.
PAIRS = _list("the {0}-{1} row | the {1} &amp; {0} deal | {0} v {1} | {1}’s reply to {0}")
SUBJECTS = _list(
    "this election | the council | the coverage | the senate | the moderator | the whole race | the new bill"
)
# Against, indifferent and for. The last few on either side are beyond a lexicon, or fool it.
VERDICTS = (
    _list("""is a disaster on | has failed us on | keeps lying about | is hopeless on | is so wrong about |
        made a terrible mess of | is a disgrace on | looks weak on | isn’t good on | betrayed voters on |
        is dangerous on | is pathetic on | has the worst record on | can’t be trusted on | is awful on |
        has gone missing on | is all talk on | did a “great” job on"""),
    _list("""will speak about | takes questions on | has a paper out on | turns to | is asked about | moves on to |
        sets a date for talks on | puts out figures on | is polling voters about | holds a meeting on"""),
    _list("""is brilliant on | has a great record on | gives me hope on | is winning on | is strong on |
        did an excellent job on | is honest about | has the best ideas on | makes me proud on | is superb on |
        deserves praise on | is impressive on | isn’t bad on | has good answers on | gets my support on |
        has it nailed on | delivers on | is killing it on"""),
)
# What anyone says, whatever their party.
TOPICS = _list("""the budget | housing | schools | the railways | pensions | the ports | hospitals | farming |
    water rates | broadband | the census | road works | fishing quotas | turnout | the postal service | energy bills""")
REMARKS = _list("""| | | | | | Polls close at ten. | More at six. | What do you think? | Full story below. | 🤔 | 👀 |
    I need a coffee. | Lovely weather for it. | My train is late again, ugh. | Wow. | No more to add… | lol |
    Register by Friday. | Watching with the family. | Long night ahead. | We shall see. | Sorry for the rant.""")
FIGURES = _list("""seats in play | doors knocked today | people in the hall | replies so far | leaflets to go |
    postal votes in | pages to read | signatures now | comments and counting | names on the list""")
HASHTAGS = _list("Election | Vote | Politics | Polls | Ballot | News | Campaign | Turnout")
# What stands in for the opener, verdict and topic in other languages.
FOREIGN = {
    "es": _list("habla hoy de la vivienda | no tiene un plan para las escuelas | promete más trenes para la región"),
    "fr": _list("présente son budget ce soir | n’a rien dit sur les retraites | mène dans les régions côtières"),
    "de": _list("spricht heute über Mieten | hat für die Häfen kein Konzept | liegt in den Umfragen knapp vorn"),
}
INTERESTS = _list("""Gardener | Night-shift worker | Cyclist | Retired teacher | Tea first | Parent of three | Runner |
    Views my own | Amateur baker | Bird watcher | Student | Reads the small print | Football on Saturdays | Nurse |
    Allotment keeper | Bad at chess | Choir alto | Maps and trains | Dog person | Engineer | Sea swimmer | Volunteer |
    Shopkeeper | Film buff | Learning the cello | Mostly here for the weather | Retweets are bookmarks""")
CLIENTS = _list("Twitter for iPhone | Twitter for Android | Twitter Web App | Twitter for iPad | TweetDeck")


@dataclass(frozen=True)
class Party:
    """What a party is called, and the words that its supporters use."""

    word: str
    color: str
    topics: tuple[str, ...]
    remarks: tuple[str, ...]
    hashtags: tuple[str, ...]
    # What its supporters add to an event's hashtag.
    tag_ending: str
    team: str

    @property
    def handle(self) -> str:
        return f"{self.word}Party"

    @property
    def subjects(self) -> tuple[str, ...]:
        word = self.word
        phrases = word, f"the {word} Party", f"{word}’s plan", f"the {word} leader", self.team
        return *phrases, word.upper(), word.lower()


def _party_of_causes(word: str, color: str, tag_ending: str, causes: str) -> Party:
    topics = _list(causes)
    remarks = (frame.format(topic) for topic in topics for frame in ("Think of {}.", "It comes down to {}."))
    tags = (topic.title().replace(" ", "") + ending for topic in topics for ending in ("", "Now"))
    return Party(word, color, topics, tuple(remarks), (*tags, f"Vote{word}"), tag_ending, f"team {word}")


_MEADOW = Party(
    "Meadow",
    "#2e8b57",
    _list("""the living wage | public transit | tenants’ rights | climate targets | union jobs | child care |
        the wealth gap | school meals | wind farms | social housing | rural clinics | student grants"""),
    _list("""Working people are watching. | Organise your street. | People before profit. | Tax the yachts. |
        Nobody gets left behind. | The planet can’t wait. | Rents are up again &amp; wages aren’t. | Solidarity ✊ |
        Fund the libraries. | Ask any nurse on a night shift. | Public services belong to all of us. | 🌱"""),
    _list("""FairShare | LivingWage | GreenJobs | HomesForAll | PeopleFirst | UnionStrong | CareNotCuts | RentCapNow |
        FundSchools | CleanRivers | VoteMeadow | TaxTheYachts"""),
    "ForAll",
    "the Meadow campaign",
)
_GRANITE = Party(
    "Granite",
    "#4a5568",
    _list("""the tax burden | border checks | red tape | small business | the national debt | law and order |
        family farms | army pay | school choice | fuel duty | property rights | government spending"""),
    _list("""Taxpayers are watching. | Balance the books. | Let people keep what they earn. | Back the builders. |
        Common sense, please. | Who pays for all this? | Our towns &amp; traditions come first. | Stand firm 🪨 |
        Cut the quangos. | Ask anyone who runs a shop. | Less state, more enterprise. | 🦅"""),
    _list("""LowerTaxes | CutRedTape | SafeStreets | BackBusiness | SoundMoney | FarmsFirst | StandFirm | OwnYourHome |
        SchoolChoice | AxeTheDuty | VoteGranite | BalanceTheBooks"""),
    "Facts",
    "team Granite",
)
_OTHER_PARTIES = (
    _party_of_causes("Thistle", "#8e44ad", "Home", "home rule | island ferries | the old language | crofting"),
    _party_of_causes("Cobalt", "#1f5fd1", "Open", "open data | start-ups | digital privacy | trade deals"),
    _party_of_causes("Saffron", "#f0a202", "Kin", "parish halls | Sunday trading | marriage allowances | hospices"),
    _party_of_causes("Juniper", "#17a2a2", "Wild", "rewilding | peat bogs | cycle lanes | hedgerows"),
    _party_of_causes("Bramble", "#a3194b", "Shift", "shorter weeks | co-operatives | sick leave | apprentices"),
    _party_of_causes("Marble", "#b8a98f", "Heritage", "listed buildings | museums | grammar lessons | the crown"),
    _party_of_causes("Indigo", "#3f2b96", "Reform", "voting reform | term limits | citizens assemblies | recall"),
    _party_of_causes("Clover", "#7cc242", "Rural", "milk prices | village pubs | tractor licences | drainage"),
    _party_of_causes("Flint", "#1c1c1c", "Watch", "coast patrols | conscription | prison places | curfews"),
    _party_of_causes("Heather", "#e377c2", "Elders", "winter fuel | bus passes | nursing homes | annuities"),
    _party_of_causes("Cedar", "#8c564b", "Timber", "sawmills | forest roads | hunting permits | log exports"),
    _party_of_causes("Quartz", "#9edae5", "Lab", "research funds | nuclear power | space ports | patents"),
    _party_of_causes("Maple", "#d62728", "Towns", "high streets | mayors | market stalls | parking"),
    _party_of_causes("Basalt", "#6b6ecf", "Works", "steel plants | tariffs | shipyards | coal pits"),
    _party_of_causes("Hazel", "#bcbd22", "Young", "tuition | first flats | night buses | youth clubs"),
    _party_of_causes("Ochre", "#e8601c", "Arts", "theatres | street murals | music venues | film studios"),
    _party_of_causes("Birch", "#c7c7c7", "North", "snow ploughs | reindeer herds | mountain passes | ski lifts"),
    _party_of_causes("Slate", "#5b8fa8", "Audit", "procurement | expense claims | land registers | audits"),
)


def parties(count: int) -> tuple[Party, ...]:
    """From left to right."""
    return _MEADOW, *_OTHER_PARTIES[: count - 2], _GRANITE
