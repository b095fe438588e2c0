"""Running batches on a Dask cluster."""

import logging
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeAlias

from simstudy.engine.batch import OTHER_VERSION, Done, Parcel
from simstudy.engine.fingerprint import code_digest
from simstudy.engine.workers import died, in_flight
from simstudy.errors import InputError

Client: TypeAlias = Any
PATIENCE = 5.0  # seconds without any worker, after which a user's code is taken to have killed them
SHORTEST_BATCH = 0.5  # seconds
LONGEST_BATCH = 10.0
RECOUNT = 1.0  # seconds after which the workers are counted again
_ROUNDS = 4  # of batches that are left for each worker, so that all of them finish together
_LOST = "the Dask scheduler was lost. Finished work is kept: run again to resume"


@contextmanager
def connected(address: str | None) -> Iterator[Client | None]:
    """Connect to the scheduler at this address, or else find an active Dask client, if there is one."""
    if address is None and "distributed" not in sys.modules:
        yield None
        return
    try:
        import distributed
    except ImportError:
        advice = 'install simstudy with the extra, as in pip install ".[dask]"'
        raise InputError(f"a scheduler needs Dask: {advice}") from None
    with ExitStack() as stack:
        client = None
        try:
            client = (
                stack.enter_context(distributed.Client(address, timeout=10))
                if address
                else distributed.Client.current()
            )
        except (OSError, ValueError) as error:
            if address:
                raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
        if client:
            _check_workers(client)
        yield client


def _check_workers(client: Client) -> None:
    if not client.nthreads():
        logging.getLogger("simstudy").warning("Waiting for a worker to join the cluster")
        client.wait_for_workers(1)
    for worker, digest in client.run(code_digest, on_error="return").items():
        if digest != code_digest():
            raise InputError(f"the worker at {worker} {OTHER_VERSION}")


class Cluster:
    """`suspects` names the user's code, if the study has any."""

    def __init__(self, client: Client, suspects: str) -> None:
        self.client = client
        self.suspects = suspects
        self._threads = 0
        self._counted = -float("inf")
        self._staffed = time.monotonic()  # when it last had a worker

    def run(self, parcels: Iterator[Parcel]) -> Generator[Done, None, None]:
        from distributed import KilledWorker

        futures = (self.client.submit(_open, parcel, pure=False) for parcel in parcels)
        try:
            for future in in_flight(futures, lambda: max(self._count_threads(), 2)):
                yield self._awaited(future)
        except KilledWorker:
            raise InputError(died("one Dask worker after another", self.suspects)) from None
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(_LOST) from None

    def batch_seconds(self, left: float) -> float:
        """Give the length of a batch, with so many seconds of work left. Each task costs the driver milliseconds."""
        share = left / (_ROUNDS * max(self._count_threads(), 1))
        return min(max(share, SHORTEST_BATCH), LONGEST_BATCH)

    def _count_threads(self) -> int:
        """Ask the scheduler, unless that has just been done."""
        if time.monotonic() - self._counted > RECOUNT:
            self._threads = sum(self.client.nthreads().values())
            self._counted = time.monotonic()
            self._staffed = self._counted if self._threads else self._staffed
        return self._threads

    def _awaited(self, future: Any) -> Done:
        while self.client.status == "running":
            with suppress(TimeoutError):
                future.exception(timeout=PATIENCE / 2)
                return future.result()  # type: ignore[no-any-return]
            if self.suspects and not self._count_threads() and time.monotonic() - self._staffed > PATIENCE:
                raise InputError(died("every Dask worker", self.suspects))
        raise InputError(_LOST)


def _open(parcel: Parcel) -> Done:
    return parcel()
