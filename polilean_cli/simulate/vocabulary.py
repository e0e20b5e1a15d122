"""The words of a made-up country, in which the Meadow Party (left) runs against the Granite Party (right)."""


def _list(phrases: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in phrases.split("|"))


CAMP_NAMES = ("Meadow Party", "Granite Party")
CAMP_KEYWORDS = ("meadow*", "granite*")
PARTY_HANDLES = ("MeadowParty", "GraniteParty")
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
# Naming the left, the right, both and neither.
SUBJECTS = (
    _list("Meadow | the Meadow Party | Meadow’s plan | the Meadow leader | the Meadow campaign | MEADOW | meadow"),
    _list("Granite | the Granite Party | Granite’s plan | the Granite leader | team Granite | GRANITE | granite"),
    _list("the Meadow-Granite row | the Granite &amp; Meadow deal | Meadow v Granite | Granite’s reply to Meadow"),
    _list("this election | the council | the coverage | the senate | the moderator | the whole race | the new bill"),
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
# From here on: what the left says, what anyone says, what the right says.
TOPICS = (
    _list("""the living wage | public transit | tenants’ rights | climate targets | union jobs | child care |
        the wealth gap | school meals | wind farms | social housing | rural clinics | student grants"""),
    _list("""the budget | housing | schools | the railways | pensions | the ports | hospitals | farming | water rates |
        broadband | the census | road works | fishing quotas | turnout | the postal service | energy bills"""),
    _list("""the tax burden | border checks | red tape | small business | the national debt | law and order |
        family farms | army pay | school choice | fuel duty | property rights | government spending"""),
)
REMARKS = (
    _list("""Working people are watching. | Organise your street. | People before profit. | Tax the yachts. |
        Nobody gets left behind. | The planet can’t wait. | Rents are up again &amp; wages aren’t. | Solidarity ✊ |
        Fund the libraries. | Ask any nurse on a night shift. | Public services belong to all of us. | 🌱"""),
    _list("""| | | | | | Polls close at ten. | More at six. | What do you think? | Full story below. | 🤔 | 👀 |
        I need a coffee. | Lovely weather for it. | My train is late again, ugh. | Wow. | No more to add… | lol |
        Register by Friday. | Watching with the family. | Long night ahead. | We shall see. | Sorry for the rant."""),
    _list("""Taxpayers are watching. | Balance the books. | Let people keep what they earn. | Back the builders. |
        Common sense, please. | Who pays for all this? | Our towns &amp; traditions come first. | Stand firm 🪨 |
        Cut the quangos. | Ask anyone who runs a shop. | Less state, more enterprise. | 🦅"""),
)
FIGURES = _list("""seats in play | doors knocked today | people in the hall | replies so far | leaflets to go |
    postal votes in | pages to read | signatures now | comments and counting | names on the list""")
HASHTAGS = (
    _list("""FairShare | LivingWage | GreenJobs | HomesForAll | PeopleFirst | UnionStrong | CareNotCuts | RentCapNow |
        FundSchools | CleanRivers | VoteMeadow | TaxTheYachts"""),
    _list("Election | Vote | Politics | Polls | Ballot | News | Campaign | Turnout"),
    _list("""LowerTaxes | CutRedTape | SafeStreets | BackBusiness | SoundMoney | FarmsFirst | StandFirm | OwnYourHome |
        SchoolChoice | AxeTheDuty | VoteGranite | BalanceTheBooks"""),
)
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
