"""The worker as a process: its event loop, its logs and its exit status."""

import asyncio
import logging
import os
import signal
import sys
from typing import NoReturn

import uvloop
from aiokafka.errors import KafkaError

from schemas.config.settings import Config
from schemas.errors import InputError
from streams.app.allocator import prepare_heap
from streams.monitoring.logs import configure_logs

log = logging.getLogger(__name__)


def run_worker(config: Config) -> NoReturn:
    """Exit with 0 when told to stop, 2 when the settings or Kafka are at fault, and 1 after a crash."""
    for number in (signal.SIGTERM, signal.SIGINT):  # until the worker has something to store
        signal.signal(number, lambda *_: _exit(0))
    configure_logs(config.monitoring)
    prepare_heap()
    for name in ("mode", "streams.app.overrides"):  # Faust's services tell of every start and late timer
        logging.getLogger(name).setLevel(logging.ERROR)
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())  # for the thread of Faust's consumer too
    asyncio.run(_run(config))


async def _run(config: Config) -> NoReturn:
    from streams.app.worker import work

    try:
        await work(config)
    except (InputError, OSError, KafkaError) as error:
        log.error("The worker stops: %s", error)
        _exit(2)
    except Exception:
        log.exception("The worker has crashed. Started again, it resumes from its last checkpoint")
        _exit(1)
    log.info("The worker has stopped")
    _exit(0)


def _exit(status: int) -> NoReturn:
    """Without Faust's shutdown, which waits for ever for a broker that is gone."""
    sys.stderr.flush()
    os._exit(status)
