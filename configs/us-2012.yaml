# The study of Wong, Tan, Sen and Chiang, "Quantifying Political Leaning from Tweets, Retweets, and Retweeters",
# by the paper's own method. The paper's 119 million tweets do not come with polilean: see data/README.md.
name: US presidential election, 2012
inputs: [../data/us-2012]
timezone: UTC
filter: {start: 2012-04-08, end: 2012-11-10}

# The paper spells out two keywords a camp (obama, biden; romney, ryan). The others are the terms that
# its tweets were collected by, and the candidates' handles.
camps:
  left:
    name: Liberals
    anchors: [Obama2012]
    keywords: [obama*, barack*, biden, joebiden, dems, democrat*]
  right:
    name: Conservatives
    anchors: [MittRomney]
    keywords: [romney*, mitt, mittromney, ryan, gop, republican*]

# Table 1
events:
  - {name: Obama backs same-sex marriage, start: 2012-05-09, end: 2012-05-12}
  - {name: Health care law upheld, start: 2012-06-28, end: 2012-06-30}
  - {name: Ryan joins the ticket, start: 2012-08-11, end: 2012-08-12}
  - {name: Republican convention, start: 2012-08-28, end: 2012-09-01}
  - {name: Democratic convention, start: 2012-09-04, end: 2012-09-08}
  - {name: The 47 percent remark, start: 2012-09-18, end: 2012-09-22}
  - {name: First debate, start: 2012-10-04, end: 2012-10-05}
  - {name: Vice-presidential debate, start: 2012-10-12, end: 2012-10-13}
  - {name: Second debate, start: 2012-10-17, end: 2012-10-19}
  - {name: Third debate, start: 2012-10-23, end: 2012-10-26}
  - {name: Election before the call, start: 2012-11-04, end: 2012-11-06}
  - {name: Election after the call, start: 2012-11-07, end: 2012-11-09}

# Section 4 and footnote 13. The paper's lexicon was SentiStrength's; this is VADER's.
sentiment:
  scorer: ternary
  ignore_words: [gay, foreign, repeal, battle*]

# Footnote 14
sources: {top: 1000, min_retweeters: 1, within: events}

# Eq. 10 and nothing after it. The paper gives no lambda.
model:
  {similarity: cosine, neighbors: all, alpha: auto, lambda: 1, solver: osqp, refine: [], merge_coordinated: false}
users: {min_retweets: 10}
