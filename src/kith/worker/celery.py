"""Runs jobs on Celery. A message only says that a queue has work: jobs and their state are in Postgres."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from celery.signals import setup_logging, worker_shutting_down
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from kith.runtime import Runtime
from kith.worker import upkeep
from kith.worker.runner import Worker, logging_failures

log = logging.getLogger(__name__)

_TASK = "kith.drain"
# The saves of a burst share one message in each such period.
_COALESCE_SECONDS = 0.05
_RECONNECT_SECONDS = 1
_BROKER_TIMEOUT_SECONDS = 5
# This many waiting messages mean that no worker is listening. They are enough to wake one that comes.
_MOST_WAITING = 10


def _with_certificate_check(broker_url: str) -> str:
    """Kombu checks no certificate unless the URL says so."""
    url = urlsplit(broker_url)
    if url.scheme != "rediss":
        return broker_url
    query = {"ssl_cert_reqs": "required"} | dict(parse_qsl(url.query))
    return url._replace(query=urlencode(query)).geturl()


def _celery(broker_url: str) -> Celery:
    broker_url = _with_certificate_check(broker_url)
    app = Celery("kith", broker=broker_url, set_as_current=False)
    app.conf.update(
        # Named twice more, because CELERY_BROKER_URL in the environment would outrank `broker`.
        broker_read_url=broker_url,
        broker_write_url=broker_url,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": _BROKER_TIMEOUT_SECONDS,
            "socket_connect_timeout": _BROKER_TIMEOUT_SECONDS,
        },
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
    )
    return app


def _channel(queue: str) -> str:
    return f"kith.{queue}"


class Waker:
    """Sends messages from a thread of its own, so that no request waits for Redis or fails with it."""

    def __init__(self, broker_url: str) -> None:
        self._app = _celery(broker_url)
        self._waiting: set[str] = set()
        self._changed = threading.Condition()
        threading.Thread(target=self._send, name="kith-waker", daemon=True).start()

    def wake(self, queues: Iterable[str]) -> None:
        with self._changed:
            self._waiting.update(queues)
            self._changed.notify()

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                queues, self._waiting = self._waiting, set()
            # The sweep's wake-ups pass through here too, so no job would run if this thread died.
            with logging_failures("wake"):
                try:
                    for queue in queues:
                        self._send_one(queue)
                except (BrokerError, RedisError) as error:
                    log.warning("The broker cannot be reached, so jobs wait in Postgres: %s", error)
                    time.sleep(_RECONNECT_SECONDS)
            time.sleep(_COALESCE_SECONDS)

    def _send_one(self, queue: str) -> None:
        with self._app.producer_or_acquire() as producer:
            if producer.channel.queue_declare(_channel(queue)).message_count < _MOST_WAITING:
                self._app.send_task(_TASK, args=(queue,), queue=_channel(queue), producer=producer)


def work(rt: Runtime, broker_url: str, queues: Sequence[str], *, before_start: Callable[[], None]) -> int:
    """Runs a Celery worker and the sweep until SIGTERM or SIGINT, and gives the exit status.

    `before_start` is called once Celery has taken over the signals, so that the caller can act on an earlier one.
    """
    app = _celery(broker_url)
    worker = Worker(rt, queues)

    @app.task(name=_TASK, shared=False)
    def drain(queue: str) -> None:
        worker.drain(queue)

    worker_shutting_down.connect(lambda **_: rt.stopping.set(), weak=False)
    # Celery sets up its own logging unless this signal has a receiver.
    setup_logging.connect(lambda **_: None, weak=False)
    consumer = app.Worker(
        queues=[_channel(queue) for queue in queues],
        # Threads share one copy of the embedding model.
        pool="threads",
        concurrency=worker.size,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    consumer.install_platform_tweaks(consumer)
    before_start()
    # If the broker refuses, this logs the cause. Celery's own lines are logged without their values.
    rt.wake(queues)
    upkeep.start(rt, queues)
    consumer.start()
    return consumer.exitcode or 0
