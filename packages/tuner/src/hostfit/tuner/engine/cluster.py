"""The executor that sends each size to a worker of a Dask cluster.

Each worker is asked what it is, gets cores and a GPU of its own, and then takes one size after
another. Only as many jobs exist as there are workers, so the length of a workload costs no memory.
"""

import asyncio
import contextlib
import logging
import os
import time
import uuid
from collections.abc import Iterator
from typing import Any

import dask
from distributed import Client

from hostfit.hwinfo import difference

from ..errors import TunerError
from . import budget, remote
from .backend import Toolchain, ToolchainFinder
from .remote import Allocation, Entry, RemoteRunner, Resources
from .size_search import Job
from .trials import Trial, Verdict
from .tuning import Tuning

_POLL_SECONDS = 0.2
_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 30  # for the scheduler
_WORKER_SECONDS = 60  # for a first worker to appear, and for one to say what it is
_SET_UP_SECONDS, _OVERDUE_SECONDS = 1200, 180
_NO_PAGES = "--no-dashboard --dashboard-address 127.0.0.1:0"


class _Unusable(Exception):
    """Its text says why a worker is not used."""


def search_there(
    address: str, find_toolchain: ToolchainFinder, toolchain: Toolchain, tuning: Tuning
) -> list[dict[str, object]]:
    """Return each worker that was seen, with its sizes or the reason why it was not used."""
    dispatcher = _Dispatcher(address, find_toolchain, toolchain, tuning)
    # A client would try to reach a lost scheduler again for as long as it took to connect.
    with _quiet(), dask.config.set({"distributed.comm.timeouts.connect": _CONNECT_SECONDS}):
        asyncio.run(dispatcher.run())
    return [
        {"address": each, "sizes": sizes, "fault": dispatcher.faults.get(each)}
        for each, sizes in dispatcher.done.items()
    ]


class _Dispatcher:
    def __init__(
        self, address: str, find_toolchain: ToolchainFinder, toolchain: Toolchain, tuning: Tuning
    ) -> None:
        self._address, self._toolchain_finder, self._tuning = address, find_toolchain, tuning
        self._facts, self._toolchain = remote.facts_of(toolchain), toolchain
        self._topic = f"hostfit-{uuid.uuid4().hex}"
        self._notice = tuning.stage.notice
        self._loops: dict[str, asyncio.Task[None]] = {}  # of the workers that are there
        self._allocations: dict[str, Allocation] = {}
        self._inboxes: dict[object, list[Entry]] = {}  # by task
        self._client: Any = None
        self._had_worker = False
        self.faults: dict[str, str] = {}
        self.done: dict[str, int] = {}  # the sizes that each worker seen so far has finished

    async def run(self) -> None:
        try:
            await self._connect()
            self._client.subscribe_topic(self._topic, self._receive)
            await self._supervise()
        finally:
            for loop in self._loops.values():
                loop.cancel()
            await asyncio.gather(*self._loops.values(), return_exceptions=True)
            with contextlib.suppress(Exception):
                await self._client.close()
            if self._client:
                self._client.status = "closed"  # or it tries again at exit, with a traceback

    async def _connect(self) -> None:
        connect: Any = Client  # which has few annotations
        place = {"scheduler_file" if os.path.isfile(self._address) else "address": self._address}
        try:
            self._client = connect(**place, asynchronous=True, set_as_default=False)
            await asyncio.wait_for(self._client, _ANSWER_SECONDS)
        except (OSError, ValueError, RuntimeError, TypeError, asyncio.TimeoutError) as error:
            cause = str(error) or f"no answer in {_ANSWER_SECONDS} s"
            raise TunerError(
                f"cannot reach a Dask scheduler at {self._address}: {cause}{self._advice_on_keys()}"
            ) from None
        if self._client.scheduler.address.startswith(("tcp://", "ws://")):
            self._notice(
                f"The cluster at {self._address} asks for no key, so it runs the code of anyone "
                "who reaches it. tune.keys makes one."
            )

    def _advice_on_keys(self) -> str:
        has_key = dask.config.get("distributed.comm.tls.client.cert", None)
        if not self._address.startswith("tls://"):
            is_required = dask.config.get("distributed.comm.require-encryption", None)
            return "\nFor a cluster with no key, unset DASK_CONFIG." if is_required else ""
        if has_key:
            return "\nIs the key in DASK_CONFIG the cluster's, and less than a year old?"
        return "\nName the cluster's file from tune.keys in DASK_CONFIG."

    async def _supervise(self) -> None:
        last_busy = time.monotonic()
        while not self._tuning.is_over:
            present = await self._workers()
            for worker in present - self._loops.keys():
                self.done.setdefault(worker, 0)
                self._loops[worker] = asyncio.create_task(self._work_loop(worker))
            for worker, loop in [*self._loops.items()]:
                if loop.done():
                    loop.result()  # a fault of the caller's own, such as a full disk, ends the run
                if worker not in present and self._loops.pop(worker).cancel():
                    self._drop(worker, "it was lost, and its size goes to another")
            if self._tuning.is_over or not all(loop.done() for loop in self._loops.values()):
                last_busy = time.monotonic()
            elif (
                present and not self._had_worker
            ) or time.monotonic() > last_busy + _WORKER_SECONDS:
                faults = "".join(f"\n  {each}: {self.faults.get(each)}" for each in self.done)
                hint = faults or f" Start one with: dask worker {self._address} {_NO_PAGES}"
                raise TunerError(f"no worker at {self._address} can be used.{hint}")
            else:
                self._tuning.stage.observer.progress(0, 0, "waiting for a worker")
            await asyncio.sleep(_POLL_SECONDS)

    async def _workers(self) -> set[str]:
        try:
            if self._client.status == "running":
                return set(await asyncio.wait_for(self._client.nthreads(), _ANSWER_SECONDS))
        except (OSError, asyncio.TimeoutError):
            pass
        raise TunerError(
            f"lost the Dask scheduler at {self._address}. Every trial so far is stored, and the "
            "same command goes on from there."
        )

    async def _work_loop(self, worker: str) -> None:
        try:
            allocation = await self._allocate(worker, await self._ask_resources(worker))
            runner = self._submit(
                worker, RemoteRunner, self._toolchain_finder, allocation, (*self._tuning.waiting,)
            )
            await self._until_done(runner, _SET_UP_SECONDS)
            while not self._tuning.is_over:
                if job := self._tuning.next_job(len(self._allocations)):
                    await self._search(worker, runner, job)
                else:
                    await asyncio.sleep(_POLL_SECONDS)  # a lost worker may yet leave a size
        except _Unusable as fault:
            self._drop(worker, str(fault))
        finally:
            self._allocations.pop(worker, None)

    async def _ask_resources(self, worker: str) -> Resources:
        # Unlike a task, this does no harm to a worker that cannot import hostfit.
        asking = self._client.run(remote.describe_worker, self._toolchain_finder, workers=[worker])
        try:
            resources = (await asyncio.wait_for(asking, _WORKER_SECONDS))[worker]
        except Exception as error:
            raise _Unusable(f"it cannot run this hostfit: {error!r}") from error
        if not isinstance(resources, Resources):
            raise _Unusable(resources)
        if cause := difference(resources.facts, self._facts):
            raise _Unusable(cause)
        return resources

    async def _allocate(self, worker: str, resources: Resources) -> Allocation:
        """Wait until the worker's machine has cores and a GPU that no other worker times on."""
        threads = self._toolchain.threads
        if resources.usable_cores < threads:
            raise _Unusable(
                f"it may use {resources.usable_cores} cores, and --threads is {threads}"
            )
        while True:
            taken = set[object]().union(*(each.claims for each in self._allocations.values()))
            cores = [core for core in resources.cores if (resources.host, core) not in taken]
            gpus = [gpu for gpu in resources.gpus if gpu not in taken]
            if len(cores) >= threads and (gpus or not resources.gpus):
                self.faults.pop(worker, None)
                self._had_worker = True
                self._allocations[worker] = allocation = Allocation(
                    resources.host, cores[:threads], [*gpus, None][0]
                )
                place = sorted(frozenset[int]().union(*allocation.cores))
                self._tuning.stage.log(
                    f"{worker}: on the CPUs {place} {allocation.gpu or ''}".rstrip()
                )
                return allocation
            if worker not in self.faults:
                what = f"cores, and --threads is {threads}" if len(cores) < threads else "GPUs"
                self._drop(worker, f"other workers are timing on its {what}")
            await asyncio.sleep(_POLL_SECONDS)

    async def _search(self, worker: str, runner: Any, job: Job) -> None:
        future = self._submit(worker, RemoteRunner.search, runner, job, self._topic)
        inbox = self._inboxes[future.key] = []
        stored = 0

        def store(entries: list[Entry]) -> None:
            nonlocal stored
            for kernel, verdict, seconds, detail in entries[stored:]:
                self._tuning.record(job.size, kernel, Trial(Verdict(verdict), seconds, detail))
                stored += 1

        limit = job.seconds + _OVERDUE_SECONDS + 100 * budget.least_seconds(job.size)
        try:
            await self._until_done(future, limit, lambda: store(inbox))
            try:
                finding, entries = await future
            except Exception as error:
                raise _Unusable(f"it failed: {error}") from error
        except (_Unusable, asyncio.CancelledError):
            store(inbox)
            self._tuning.give_back(job.size)
            raise
        finally:
            del self._inboxes[future.key]
            future.release()
        store(entries)
        self._tuning.finish(job.size, finding)
        self.done[worker] += 1

    def _submit(self, worker: str, function: Any, *arguments: object) -> Any:
        return self._client.submit(function, *arguments, workers=[worker], pure=False)

    async def _until_done(self, future: Any, seconds: float, meanwhile: Any = lambda: 0) -> None:
        deadline, ending = time.monotonic() + seconds, asyncio.ensure_future(future.exception())
        try:
            while not (await asyncio.wait([ending], timeout=_POLL_SECONDS))[0]:
                meanwhile()
                if time.monotonic() > deadline:
                    raise _Unusable(f"it gave no answer in {seconds:.0f} s")
        finally:
            ending.cancel()
        if future.status != "finished":
            await self._workers()  # which tells if it is the scheduler that has gone
            cause = ending.result() if future.status == "error" else "its task was cancelled"
            raise _Unusable(f"it failed: {cause}")

    def _receive(self, event: tuple[float, tuple[object, Entry]]) -> None:
        key, entry = event[1]
        self._inboxes.get(key, []).append(entry)

    def _drop(self, worker: str, fault: str) -> None:
        self.faults[worker] = fault
        self._notice(f"The worker {worker} is not used: {fault}")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each connection that breaks."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
