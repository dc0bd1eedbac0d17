"""Waits for a database's driver in a way that Ctrl-C and SIGTERM can end."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")

_SECONDS_BETWEEN_CANCELS = 0.2


def interruptibly(call: Callable[[], Result], cancel: Callable[[], None]) -> Result:
    """Python handles no signal while the main thread is inside a driver, so another thread makes the call.

    If a signal's handler ends the main thread's wait, `cancel` must make the call return.
    """
    if threading.current_thread() is not threading.main_thread():
        return call()
    with ThreadPoolExecutor(1) as caller:
        outcome = caller.submit(call)
        try:
            return outcome.result()
        finally:
            while not outcome.done():  # a cancel that comes before its statement has no effect
                cancel()
                wait([outcome], _SECONDS_BETWEEN_CANCELS)
