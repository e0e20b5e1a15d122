# The accounts of the US Congress in the month before the 2020 election, from Alex Litel's Tweets of Congress.
# Put the archive's daily files, or its monthly zip as it is, in data/congress/: see data/README.md.
name: Tweets of Congress, October 2020
inputs: [../data/congress]
# The archive cuts its days at about midnight in Washington.
timezone: America/New_York
# For another period, change these dates, the events and, if need be, the anchors.
filter: {start: 2020-10-01, end: 2020-10-31}

camps:
  left:
    name: Democrats
    anchors: [JoeBiden, SpeakerPelosi]
    keywords: [biden*, joebiden, kamala*, pelosi, speakerpelosi, schumer, democrat, democrats, dems]
  right:
    name: Republicans
    anchors: [realDonaldTrump, GOPLeader]
    keywords: [trump*, realdonaldtrump, pence, mcconnell, republican*, gop]

events:
  - {name: The President has Covid, start: 2020-10-02, end: 2020-10-05}
  - {name: Harris and Pence debate, start: 2020-10-07, end: 2020-10-08}
  - {name: Supreme Court hearings, start: 2020-10-12, end: 2020-10-15}
  - {name: Final debate, start: 2020-10-22, end: 2020-10-23}
  - {name: Senate confirms Barrett, start: 2020-10-26, end: 2020-10-27}
