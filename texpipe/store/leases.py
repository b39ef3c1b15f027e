"""Who is using the store now. Runs and the clean-up each announce themselves, then look."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from texpipe.store.records import Store

RENEW_SECONDS = 20
# A process that was killed stops renewing, and its lease lapses.
LAPSE_SECONDS = 180


def lease_name(lease: str) -> str:
    return f"leases/{lease}"


def scratch_name(lease: str) -> str:
    return f"scratch/{lease}"


def live(store: Store, role: str) -> list[str]:
    found = []
    for lease in store.names("leases"):
        with suppress(FileNotFoundError):
            if lease.startswith(role):
                renewed = float(store.files.cat_file(store.path(lease_name(lease))) or 0)
                found += [lease] if time.time() - renewed < LAPSE_SECONDS else []
    return found


@contextmanager
def leased(store: Store, role: str) -> Iterator[str]:
    """Hold a lease, and with it a scratch folder."""
    lease, done = f"{role}-{uuid.uuid4().hex}", threading.Event()

    def renew() -> None:
        store.put(lease_name(lease), str(time.time()).encode())

    def keep_renewing() -> None:
        while not done.wait(RENEW_SECONDS):
            # Whatever an unreachable store raises, the run reports it; this thread must live on.
            with suppress(Exception):
                renew()

    renew()
    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield lease
    finally:
        done.set()
        thread.join()
        with suppress(Exception):
            store.remove(scratch_name(lease))
            store.remove(lease_name(lease))


@contextmanager
def running(store: Store) -> Iterator[str]:
    with leased(store, "run") as lease:
        while live(store, "gc"):
            time.sleep(0.5)
        yield lease
