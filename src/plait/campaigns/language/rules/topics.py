"""What kind of verdict is asked for, and the metrics that are left."""

from plait.campaigns.language.draft import Reading


def read_topics(reading: Reading) -> None:
    sentence, draft = reading.sentence, reading.draft
    for found in sentence.each("NOT: ~ TOPIC:pace? (status=TOPIC:under_pacing/over_pacing)"):
        if not (draft.rankings or draft.having or sentence.has("METRIC")):
            sentence.merge(found.tokens, "TOPIC", f"not_{found['status'].value}")
    for found in sentence.each("NOT: ~ TOPIC:pace/track"):
        sentence.merge(found.tokens, "TOPIC", "off_pace")
    if not sentence.has("GOAL") and sentence.has("ASK:what/count/amount METRIC ASK:yesno .*? MEETS:better"):
        sentence.take_all("MEETS:better")  # "What ROAS did we achieve?" names no goal.
    if sentence.has("GOAL:") or sentence.has("MEETS"):
        is_pacing = sentence.has("METRIC:spend/impressions ~ (VS | CMP | MEETS)? ~ GOAL") or sentence.has(
            "TOPIC:pace/under_pacing/over_pacing"
        )
        draft.topics.append("pace" if is_pacing else "goals")
        sentence.take_all("CMP ~ METRIC? GOAL" if is_pacing else "TOPIC:track")
        for found in sentence.each("(cmp=CMP) ~ METRIC? GOAL"):
            sentence.drop(found["cmp"])
    for found in sentence.each("(during=IN:) (metric=METRIC)"):
        if sentence.said(found["during"]).lower() == "during":
            reading.refuse("I do not know which days {} means. Give the dates.", *found.tokens)
    if sentence.take_all("GOAL:kpi") and "goals" not in draft.topics:
        draft.topics.append("performance")
    if sentence.take_all("WHY"):
        draft.topics.append("why")
        if draft.move:  # "Clicks fell by half, why?" The answer gives the size itself.
            sentence.take_all("NUMBER:% | FACTOR")
    has_figure = sentence.has("METRIC") or draft.having
    if reading.had("ASK:count", "ASK:amount") and sentence.has("METRIC") and not reading.had("ASK:when"):
        # "How many chats did it start?"
        sentence.drop(*(token for token in sentence.tokens if token.value == "span" and not token.fits))
    for token in sentence.take_all("TOPIC"):
        if (
            token.value == "track"
            and has_figure
            and sentence.said(token).lower().startswith("deliver")
            and not reading.had("WOULD")
        ):
            continue
        draft.topics.append("pace" if token.value == "track" else token.value)
    if not draft.topics and not has_figure and not draft.scenario:
        if sentence.has("FINISH | WOULD:future | LEFT"):
            draft.topics.append("pace")
        elif sentence.has("LOOSE"):
            draft.topics.append("performance")
    elif (
        sentence.has("FINISH")
        and sentence.has("WOULD | NEED | ASK:yesno")
        and not draft.scenario
        and not reading.had("ASK:amount", "ASK:what", "ASK:count")
    ):
        draft.topics.append("pace")
    draft.topics = list(dict.fromkeys(draft.topics))
    draft.metrics += dict.fromkeys(token.value for token in sentence.take_all("METRIC"))
