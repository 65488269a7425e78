"""Makes SIGTERM and SIGHUP unwind the main thread as Ctrl-C does, so that partial files are removed."""

import signal

# Windows has no SIGHUP.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.exit_code = 128 + number


def raise_on_termination() -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _raise_terminated)


def _raise_terminated(received: int, _frame: object) -> None:
    # A closing terminal may signal twice, and the second signal must not interrupt the clean-up.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    raise Terminated(received)
