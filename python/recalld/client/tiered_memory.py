"""The tiered-memory skill's Python interface, over the daemon (docs/guides/tiers.md)."""

import datetime
import os
from typing import Any

from recalld.client import Client
from recalld.client.conversations import Location, pinned
from recalld.protocol.find import Search
from recalld.protocol.tiers import ArchivedLog, DailyLogs, ListDailyLogs

_OPENCLAW_LOGS = "~/.openclaw/workspace/memory"
_CONFIDENT = 0.5

Item = dict[str, Any]


class TieredMemory:
    """Tier 0 is the daily logs that are still in place, tier 1 the archive.

    `archive_db` is a database of the skill's to take over, if it exists; it is never written.
    With `qmd_enabled`, tier 0 also gets the confident hits of a search by meaning.
    """

    def __init__(
        self,
        memory_dir: Location | None = None,
        archive_db: Location | None = None,
        qmd_enabled: bool = True,
        *,
        client: Client | None = None,
    ) -> None:
        if memory_dir is None and client is None and os.path.isdir(pinned(_OPENCLAW_LOGS) or ""):
            memory_dir = _OPENCLAW_LOGS
        self._client = client or Client()
        self._dir = pinned(memory_dir)
        self._qmd_enabled = qmd_enabled
        if (database := pinned(archive_db)) and os.path.isfile(database):
            self._client.import_archive(database, dir=self._dir)

    def search(self, query: str, days_back: int = 14, limit: int = 10) -> dict[str, list[Item]]:
        """Up to `limit` for each tier."""
        since, daily = _days_ago(days_back), self._daily(text=query)
        matches = [log for log in daily.logs if log.excerpt]
        recent = [(log.path, log.date, log.excerpt) for log in matches if log.date >= since]
        if self._qmd_enabled and len(recent) < limit:
            known = {path for path, _, _ in recent}
            logs = {log.path for log in daily.logs}
            request = Search(
                query,
                limit=limit,
                min_score=_CONFIDENT,
                path=daily.place,
                tier="hot",
                without=["rivals"],
            )
            recent += (
                (hit.path, hit.date, " ".join(hit.text.split()))
                for hit in self._client.call(request).hits
                if hit.path not in known and (hit.date >= since or hit.path not in logs)
            )
        cold = [_cold(log) for log in self._client.archived(query, limit=limit, dir=self._dir).logs]
        cold += (
            {"date": log.date, "summary": log.excerpt, "key_facts": [], "topics": [], "tier": 1}
            for log in matches
            if log.tier == "cold" and log.date < since
        )
        return {
            "tier0": [
                {"source": path, "date": day, "context": context, "tier": 0}
                for path, day, context in recent[:limit]
            ],
            "tier1": sorted(cold, key=lambda item: str(item["date"]), reverse=True)[:limit],
        }

    def get_session(self, date_str: str | datetime.date) -> Item | None:
        for log in self._daily(date=str(date_str)).logs:
            return {"date": log.date, "content": log.content, "tier": 0, "source": log.path}
        archived = self._client.archived(date=str(date_str), limit=1, dir=self._dir).logs
        return _cold(archived[0]) if archived else None

    def get_recent_sessions(self, days: int = 7) -> list[Item]:
        logs = (log for log in self._daily().logs if log.date >= _days_ago(days))
        return [{"date": log.date, "path": log.path, "tier": 0} for log in logs]

    def get_archived_sessions(self, limit: int = 100) -> list[Item]:
        return [
            {"date": log.date, "summary": log.summary, "topics": log.topics, "tier": 1}
            for log in self._client.archived(limit=limit, dir=self._dir).logs
        ]

    def stats(self) -> Item:
        daily, archived = self._daily().logs, self._client.archived(limit=0, dir=self._dir)
        hot = sum(log.tier == "hot" for log in daily)
        size = archived.size + sum(log.size for log in daily)
        return {
            "tier0_count": hot,
            "tier1_count": archived.total + len(daily) - hot,
            "total_size_mb": round(size / (1 << 20), 2),
        }

    def _daily(self, text: str | None = None, date: str | None = None) -> DailyLogs:
        return self._client.call(ListDailyLogs(self._dir, text, date))


def _cold(log: ArchivedLog) -> Item:
    facts, topics = log.key_facts, log.topics
    return {
        "date": log.date,
        "summary": log.summary,
        "key_facts": facts,
        "topics": topics,
        "tier": 1,
    }


def _days_ago(days: int) -> str:
    return (datetime.date.today() - datetime.timedelta(min(days, 36500))).isoformat()
