"""Durations, times of day, and the clock that schedules run on."""

import asyncio
import re
import time
from datetime import datetime, tzinfo

from swarm_tui.errors import Refusal

MAX_DURATION = 366 * 86400
_UNITS = {
    **dict.fromkeys(("", "s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
    "ms": 0.001,
}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)\s*")


class Clock:
    def now(self) -> float:
        return time.time()

    def zone(self) -> tzinfo:
        from tzlocal import get_localzone

        return get_localzone()

    async def sleep_until(self, moment: float) -> None:
        # In short naps, because timers stand still while a laptop sleeps.
        while (remaining := moment - self.now()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(remaining, 30))


def parse_duration(given: str | float, argument: str) -> float:
    """Seconds, from `90`, `300s` or `1h30m`."""
    text = str(given).strip().lower()
    parts = [
        (float(n), unit if unit in _UNITS else unit[:-1] or "?") for n, unit in _PART.findall(text)
    ]
    is_readable = parts and not _PART.sub("", text) and all(unit in _UNITS for _, unit in parts)
    if is_readable and (seconds := sum(n * _UNITS[unit] for n, unit in parts)) <= MAX_DURATION:
        return seconds
    raise Refusal(
        f"{argument} is {given!r}. Write a duration such as 45s, 30m or 1h30m, up to a year."
    )


def parse_time_of_day(given: str) -> str:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", given.strip())
    if match is None:
        raise Refusal(f"daily_at is {given!r}. Write a 24-hour local time such as 09:00.")
    return f"{int(match[1]):02}:{match[2]}"


def next_daily(time_of_day: str, after: float, zone: tzinfo) -> float:
    """Once a day, also on the days that skip or repeat an hour."""
    from cronsim import CronSim

    hour, minute = map(int, time_of_day.split(":"))
    moments = CronSim(f"{minute} {hour} * * *", datetime.fromtimestamp(after, zone))
    return next(at for moment in moments if (at := moment.timestamp()) > after)
