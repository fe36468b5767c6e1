# Written by Propylon. Hermes runs `handle` when it starts.
import asyncio
import json
import logging
import os
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

LANES = 0
HERE = Path(__file__).parent
HOME = HERE.parent.parent


async def handle(event_type, context):
    # Each run takes a thread of this pool, whose default size is the number of cores plus four.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=32 + 2 * LANES))
    # A call that waits for a person's approval must not time out because it was one of several.
    os.environ["HERMES_CONCURRENT_TOOL_TIMEOUT_S"] = "0"
    threading.Thread(target=keep_erasing, name="propylon-retention", daemon=True).start()
    # Each run parses config.yaml twice in pure Python, and lanes make it long. Later versions have no PyYAML.
    with suppress(ImportError, AttributeError):
        import yaml

        yaml.SafeLoader = yaml.CSafeLoader


def keep_erasing():
    """Hermes prunes only sessions that have ended, which a run's never does, and it never prunes its logs."""
    erased_at = float("-inf")
    clock = believed_times()
    while True:
        now = next(clock)
        try:
            retention = json.loads((HERE / "retention.json").read_text())
            if time.monotonic() - erased_at >= min(600, retention["keep_seconds"] / 10):
                erased_at = time.monotonic()
                for erase in (erase_files, erase_log_lines, erase_messages):
                    erase(now - retention["keep_seconds"], retention["model"])
        except (OSError, ValueError, sqlite3.Error) as error:
            logging.getLogger("propylon").warning("Could not erase old conversations; will try again: %s", error)
        time.sleep(2)


def believed_times():
    """A jump of the clock into the future is believed only after an hour, since one that is taken back would have erased everything."""
    offset, believed_at = time.time() - time.monotonic(), time.monotonic()
    while True:
        now, elapsed = time.time(), time.monotonic()
        if now - elapsed - offset < 3600 or elapsed - believed_at > 3600:
            offset, believed_at = now - elapsed, elapsed
        yield offset + elapsed


def erase_messages(before, model):
    if not (HOME / "state.db").exists():
        return
    ours = "(:model IS NULL OR model = :model OR model LIKE :model || '-%')"
    given = {"before": before, "model": model}
    with closing(sqlite3.connect(HOME / "state.db", timeout=5, isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = ON")
        sessions = f"SELECT id FROM sessions WHERE {ours} AND started_at < :before"
        db.execute(f"DELETE FROM messages WHERE session_id IN ({sessions}) AND timestamp < :before", given)
        if db.total_changes == 0:
            return
        db.execute(f"DELETE FROM async_delegations WHERE parent_session_id IN ({sessions}) AND completed_at < :before", given)
        # A run's row is marked as ended, so that Hermes prunes it. A chat's goes on.
        db.execute(
            f"""UPDATE sessions SET system_prompt = NULL, title = NULL,
                  ended_at = coalesce(ended_at, CASE WHEN chat_id IS NULL THEN :before END)
                WHERE id IN ({sessions}) AND NOT EXISTS (SELECT 1 FROM messages WHERE session_id = sessions.id)""",
            given,
        )
        # A search index keeps a deleted row's words until it is merged, and the journal until it is emptied.
        for (index,) in db.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%USING fts5%'").fetchall():
            db.execute(f'INSERT INTO "{index}"("{index}") VALUES (\'optimize\')')
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def erase_files(before, model):
    for pattern in ("sessions/request_dump_*", "cache/delegation/**/*"):
        for file in HOME.glob(pattern):
            if file.is_file() and file.stat().st_mtime < before:
                file.unlink(missing_ok=True)


def erase_log_lines(before, model):
    """In place, since Hermes holds its logs open."""
    limit = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(before)).encode()
    for file in HOME.glob("logs/*.log*"):
        with file.open("r+b") as log:
            text = log.read()
            stamps = list(re.finditer(rb"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", text, re.MULTILINE))
            if not stamps and file.stat().st_mtime >= before:
                continue
            start = next((stamp.start() for stamp in stamps if stamp.group() >= limit), len(text))
            if start > 0:
                kept = text[start:] + log.read()
                log.seek(0)
                log.write(kept)
                log.truncate()
