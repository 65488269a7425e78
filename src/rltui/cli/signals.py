"""Makes SIGTERM and SIGHUP unwind the main thread as Ctrl-C does, so that partial files are removed."""

import signal
import sys
import threading

# Windows has no SIGHUP.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number
        self.exit_code = 128 + number


def raise_on_termination() -> None:
    sys.unraisablehook = _resend_lost_signal
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _raise_terminated)


def _raise_terminated(received: int, _frame: object) -> None:
    # A closing terminal may signal twice, and the second signal must not interrupt the clean-up.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    raise Terminated(received)


def _resend_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Send a signal again if it arrived during a garbage collection, where Python discards exceptions."""
    if isinstance(lost.exc_value, Terminated):
        raise_on_termination()
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [getattr(lost.exc_value, "number", signal.SIGINT)]).start()
    else:
        sys.__unraisablehook__(lost)
