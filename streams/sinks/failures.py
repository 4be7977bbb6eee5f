"""Saying why a request failed, and when to repeat it."""

import os
import ssl

import aiohttp

FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 10.0
LONGEST_RETRY_AFTER_S = 300.0
REQUEST_ERRORS = (aiohttp.ClientError, OSError, ValueError)


def wait_s(failures: int, retry_after: str | None = None) -> float:
    """Twice as long after each failure, or as long as the server asks.

    >>> [wait_s(failures) for failures in (1, 2, 3, 9999)], wait_s(1, "30")
    ([0.5, 1.0, 2.0, 10.0], 30.0)
    """
    asked_s = min(float(retry_after), LONGEST_RETRY_AFTER_S) if retry_after and retry_after.isdecimal() else 0
    return max(min(FIRST_WAIT_S * 2.0 ** min(failures - 1, 20), LONGEST_WAIT_S), asked_s)


def describe(error: Exception) -> str:
    """Never the error's own text: it may quote the address, and with it a token."""
    match error:
        case TimeoutError():
            return "no answer in time"
        case aiohttp.ClientConnectorDNSError():
            return "its host name is not found"
        case ssl.SSLCertVerificationError():
            return "its certificate is not trusted"
        case aiohttp.ClientSSLError():
            return "TLS failed"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return type(error).__name__
