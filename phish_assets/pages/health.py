"""What an analyst must know before trusting the queue, and what to do about it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

from phish_assets.alerts.settings import ReviewSettings
from phish_assets.alerts.webhook import last_attempt
from phish_assets.clock import now, today
from phish_assets.crawl.health import OLD_LIST_DAYS
from phish_assets.detectors.registry import plugins
from phish_assets.pages.wording import ago
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.nights import last_night
from phish_assets.wording import counted

STALE_AFTER = timedelta(days=1)
LONGEST_NIGHT = timedelta(hours=12)
_TONES = ("bad", "warn", "info", "good", "plain")


@dataclass(frozen=True)
class Condition:
    tone: Literal["bad", "warn", "info", "good", "plain"]
    text: str
    advice: str = ""


def conditions(
    home: Home, status: Mapping[str, Any] | None, settings: ReviewSettings, live: LiveSettings
) -> list[Condition]:
    """Return how the last night went, and then all else, the gravest first. A busy store gives no `status`."""
    raised_on = status["night"]["crawl_date"] if status and status["night"] else None
    others = [*_of_webhook(home, settings), *_of_sources(home, status, live)]
    others += [
        Condition("bad", f"The detector plugin {name} does not load. {why}", "Mend it, or uninstall it.")
        for name, why in plugins()[1].items()
    ]
    return [
        *night_conditions(home, raised_on, bool(status)),
        *sorted(others, key=lambda one: _TONES.index(one.tone)),
    ]


def night_conditions(home: Home, raised_on: date | None, is_known: bool = True) -> Iterator[Condition]:
    """Yield whether the last night ran and finished. The newest alerts were `raised_on` a date, if that `is_known`."""
    run = last_night(home)
    if run and raised_on and run.crawl_date < raised_on:
        run = None  # the later alerts were materialized by themselves
    newest = raised_on or (run.crawl_date if run and not is_known else None)
    if run and run.status == "failed":
        shown = f"The queue is that of {raised_on}. " if raised_on and raised_on < run.crawl_date else ""
        advice = f"{shown}Mend the cause, and then start `phish run --date {run.crawl_date}`."
        yield Condition("bad", f"The night of {run.crawl_date} failed. {run.problem or ''}", advice)
    elif run and run.status == "running":
        text = f"The night of {run.crawl_date} is running. It started {ago(run.started_at)}."
        if now() - run.started_at > LONGEST_NIGHT:
            yield Condition("warn", text, "That is long. See in Dagster which step it is in.")
        else:
            yield Condition("info", text, "Its alerts appear as soon as they are raised.")
    elif not newest and is_known:
        yield Condition("warn", "No night has been run yet.", "Start `phish run`, or leave `phish ui` running.")
    if newest and today() - newest > STALE_AFTER:
        yield Condition(
            "bad",
            f"No night has raised alerts for {counted((today() - newest).days, 'day')}. The last was {newest}.",
            "Start `phish run` now. For a run every night, keep `phish ui` or Dagster's daemon running.",
        )
    elif newest and (not run or run.status == "finished"):
        ended = f"ran and finished {ago(run.ended_at)}" if run and run.ended_at else "raised its alerts"
        yield Condition("good", f"The night of {newest} {ended}.")


def _of_webhook(home: Home, settings: ReviewSettings) -> Iterator[Condition]:
    attempt = last_attempt(home)
    if not settings.webhook_url:
        yield Condition("plain", "No webhook is set, so no alert is sent anywhere.", "Set `PHISH_WEBHOOK_URL` for one.")
    elif not attempt:
        yield Condition("plain", "The webhook has not been tried yet.", "Today's run is the first to send to it.")
    elif attempt["problem"]:
        text = f"The webhook failed {ago(attempt['ended_at'])}. {attempt['problem']}"
        yield Condition("bad", text, "Check `PHISH_WEBHOOK_URL`. The next `phish run` sends what is still due.")
    else:
        yield Condition("good", f"The webhook had taken all that was due {ago(attempt['ended_at'])}.")


def _of_sources(home: Home, status: Mapping[str, Any] | None, live: LiveSettings) -> Iterator[Condition]:
    if not live.has_explorer and not home.is_simulated:
        advice = "Set `PHISH_EXPLORER_API_KEY` or `PHISH_EXPLORER_URL`, or bring data with `phish import`."
        yield Condition("plain", "No explorer is set, so no history is fetched.", advice)
    if not status:
        return
    for warning in status["source_problems"]:
        yield Condition("warn", warning, "Each run goes on where the last one stopped.")
    for warning in status["drift_problems"]:
        yield Condition("warn", warning, "Look at Drift below before trusting the scores.")
    for followed in status["lists"]:
        name, problem, age = followed["name"], followed["problem"], followed["age_days"]
        if problem and problem not in status["source_problems"]:
            yield Condition("warn", problem, "`phish lists` shows every list. The next run reads it again.")
        elif not problem and age and age > OLD_LIST_DAYS:
            text = f"The list {name} has not changed for {counted(age, 'day')}."
            yield Condition("warn", text, "Check that it is still kept up, or follow another in `PHISH_LABEL_LISTS`.")
