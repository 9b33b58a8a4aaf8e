"""Runs and gradings spread over a Ray cluster, with a pool of sandboxes on each node."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._values import sequence
from ..exceptions import ContainerError, MissingDependencyError, SandboxTimeoutError
from ..pool import ContainerPoolManager, PoolClosedError, PoolConfig
from ..session import SandboxSession

try:
    import ray
    from ray.exceptions import RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError as error:
    raise MissingDependencyError("Ray is missing: pip install 'llm-sandbox-c[ray]'") from error

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from .._keywords import SandboxKeywords
    from ..data import ConsoleOutput
    from ..grading import Report

__all__ = ["RayPool"]

_Job = Mapping[str, Any]

# A message through Ray costs more than a short run, so short jobs travel together. A node hands
# back what it has not begun in this time, so that slow jobs do not queue behind each other.
_BATCH_SECONDS = 0.1
_MOST_IN_A_BATCH = 256
_SURVEY_SECONDS = 5
_CLOSE_SECONDS = 10


class _NodePool:
    """The actor on each node. Ray calls it from as many threads as it has sandboxes."""

    def __init__(self, workers: int, keywords: dict[str, Any]) -> None:
        self._config = PoolConfig(workers, workers, acquisition_timeout=None)
        self._keywords = keywords
        self._lock = threading.Lock()
        self._pool: ContainerPoolManager | None = None

    def work(self, method: str, jobs: list[_Job]) -> list[object]:
        """Return the results of the first jobs: at least one, if there is one."""
        # Not in __init__, whose exceptions reach the caller only as the actor's death.
        with self._lock:
            self._pool = self._pool or ContainerPoolManager(config=self._config, **self._keywords)
        results: list[object] = []
        deadline = time.monotonic() + _BATCH_SECONDS
        for job in jobs:
            with SandboxSession(pool=self._pool) as session:
                try:
                    results.append(getattr(session, method)(**job))
                except SandboxTimeoutError as late:
                    if method != "run" or late.result is None:
                        raise
                    results.append(late.result)
            if time.monotonic() > deadline:
                break
        return results

    def close(self) -> None:
        if self._pool:
            self._pool.close()


@dataclass
class _Node:
    id: str
    actor: Any
    workers: int
    batches: int = 0

    def load(self) -> float:
        return self.batches / self.workers


class RayPool:
    """A pool on every node of the Ray cluster that has CPUs. Any thread may use it.

    Each node has `workers` sandboxes, by default one for each of its CPUs. A job whose node dies,
    or whose sandbox breaks, is tried up to `retries` more times. The other keywords are those of
    `create_pool_manager`.
    """

    def __init__(
        self,
        backend: str | None = None,
        *,
        lang: str | None = None,
        workers: int | None = None,
        retries: int = 3,
        **keywords: Unpack[SandboxKeywords],
    ) -> None:
        if workers is not None and (type(workers) is not int or workers < 1):
            raise ValueError(f"workers must be a positive whole number or None, not {workers!r}")
        if type(retries) is not int or retries < 0:
            raise ValueError(f"retries must be a whole number from 0, not {retries!r}")
        if not ray.is_initialized():
            raise ValueError("call ray.init() before making a RayPool")
        self._workers, self._retries = workers, retries
        self._keywords = {"backend": backend, "lang": lang, **keywords}
        self._lock = threading.Lock()
        self._nodes: dict[str, _Node] = {}
        self._closed = False
        self._survey()
        try:
            for started in [node.actor.work.remote("run", []) for node in self._nodes.values()]:
                _fetch(started)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError("a RayPool cannot be pickled or copied; make one in each process")

    def run(self, jobs: Iterable[str | bytes | _Job]) -> list[ConsoleOutput]:
        """Run each job: code, or `SandboxSession.run`'s arguments. A timeout is a result."""
        return self._spread("run", jobs)

    def grade(self, jobs: Iterable[_Job]) -> list[Report]:
        """Grade each job, which is a mapping of `SandboxSession.grade`'s arguments."""
        return self._spread("grade", jobs)

    def close(self) -> None:
        """End the sandboxes on every node. Calls that are under way raise `PoolClosedError`."""
        with self._lock:
            self._closed = True
            actors = [node.actor for node in self._nodes.values()]
            self._nodes.clear()
        if actors and ray.is_initialized():
            closing = [actor.close.remote() for actor in actors]
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_SECONDS)
            for actor in actors:
                ray.kill(actor)

    def _spread(self, method: str, given: Iterable[object]) -> list[Any]:
        if isinstance(given, Mapping):
            raise ValueError("jobs must be a list of jobs, not one job")
        jobs = [_job(item) for item in sequence("jobs", given)]
        results: list[Any] = [None] * len(jobs)
        losses = [0] * len(jobs)
        waiting = deque(range(len(jobs)))
        sent: dict[Any, tuple[_Node, list[int]]] = {}
        size = 1
        try:
            while waiting or sent:
                while waiting and (node := self._claim(even_if_busy=not sent)):
                    count = min(size, 1 + len(waiting) // (node.workers * len(self._nodes) + 1))
                    batch = [waiting.popleft() for _ in range(count)]
                    sent[self._send(node, method, [jobs[i] for i in batch])] = node, batch
                (answer,), _ = ray.wait(list(sent))
                node, batch = sent.pop(answer)
                self._release(node)
                try:
                    done = _fetch(answer)
                except ContainerError as error:
                    # A dying worker ends its sandboxes first, and may still report that they broke.
                    if isinstance(error, _NodeLostError):
                        self._forget(node)
                    done = []
                    for index in batch:
                        losses[index] += 1
                        if losses[index] > self._retries:
                            raise
                for index, result in zip(batch, done, strict=False):
                    results[index] = result
                waiting.extendleft(reversed(batch[len(done) :]))
                size = min(2 * len(done) or 1, _MOST_IN_A_BATCH)
        finally:
            for node, _ in sent.values():
                self._release(node)
        return results

    def _claim(self, even_if_busy: bool) -> _Node | None:
        """Count one more batch on the least loaded node."""
        with self._lock:
            if self._closed:
                raise PoolClosedError("the pool is closed")
            if not self._nodes or time.monotonic() > self._next_survey:
                self._survey()
            node = min(self._nodes.values(), key=_Node.load)
            if node.load() >= 1 and not even_if_busy:
                return None
            node.batches += 1
            return node

    def _send(self, node: _Node, method: str, jobs: list[_Job]) -> object:
        try:
            return node.actor.work.remote(method, jobs)
        except BaseException:
            self._release(node)
            raise

    def _release(self, node: _Node) -> None:
        with self._lock:
            node.batches -= 1

    def _forget(self, node: _Node) -> None:
        with self._lock:
            if self._nodes.get(node.id) is node:
                del self._nodes[node.id]
                # Ray may go on listing the node for a moment.
                self._next_survey = time.monotonic() + _SURVEY_SECONDS

    def _survey(self) -> None:
        """Start a pool on each node that has none, and forget the nodes that died."""
        for found in ray.nodes():  # type: ignore[no-untyped-call, unused-ignore]
            name, cpus = found["NodeID"], found["Resources"].get("CPU", 0)
            if not found["Alive"]:
                self._nodes.pop(name, None)
            elif cpus and name not in self._nodes:
                workers = self._workers or max(int(cpus), 1)
                actor = ray.remote(_NodePool).options(
                    num_cpus=0,
                    max_concurrency=workers,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(name, soft=False),
                )
                self._nodes[name] = _Node(name, actor.remote(workers, self._keywords), workers)
        self._next_survey = time.monotonic() + _SURVEY_SECONDS
        if not self._nodes:
            raise ContainerError("no live node of the Ray cluster has a CPU; add one")


class _NodeLostError(ContainerError):
    """The node, or its pool's process, died."""


def _fetch(answer: Any) -> Any:
    try:
        return ray.get(answer)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        raise _NodeLostError(f"a node of the Ray cluster was lost: {error}") from error


def _job(item: object) -> _Job:
    if isinstance(item, (str, bytes)):
        return {"code": item}
    if not isinstance(item, Mapping):
        raise ValueError(f"a job is code or a mapping of arguments, not {type(item).__name__}")
    if item.get("on_stdout") or item.get("on_stderr"):
        raise ValueError("on_stdout and on_stderr cannot be called from another node")
    return item
