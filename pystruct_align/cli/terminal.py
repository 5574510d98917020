"""Errors, warnings and notices as plain sentences."""

import io
import mmap
import multiprocessing
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

# What bad input or a missing extra raises. Anything else is a bug, and keeps its traceback.
_USER_ERRORS = (ValueError, OSError, ImportError, MemoryError)
_INTERRUPTED = 130
# What a terminal obeys, and the bytes of a file name that are not UTF-8.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")
_MAX_NOTES = 20


class Problems:
    """Collects what is wrong with the input, so that one run reports all of it."""

    def __init__(self) -> None:
        self.messages: dict[str, None] = {}  # an ordered set

    def add(self, message: str) -> None:
        self.messages[message] = None

    @contextmanager
    def catch(self) -> Iterator[None]:
        try:
            yield
        except _USER_ERRORS as error:
            self.add(_describe(error))

    def stop_if_any(self) -> None:
        if len(self.messages) > 1:
            raise ValueError("\n  ".join([f"{len(self.messages)} problems:", *self.messages]))
        if self.messages:
            raise ValueError(*self.messages)


def printable(message: object) -> str:
    """Spell out the control characters that a file's name or text brings into a message."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], str(message))


def say(message: object) -> None:
    click.echo(printable(message))


def warn(message: object) -> None:
    click.echo(printable(f"Warning: {message}"), err=True)


def note(message: object) -> None:
    """Say how the input was understood."""
    click.echo(printable(f"Note: {message}"), err=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@contextmanager
def plain_messages() -> Iterator[None]:
    """Run a command so that errors, warnings and Ctrl-C show no traceback, and compiling is announced."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # scripts may be in any alphabet
    try:
        with _prompt_interrupt(), _plain_warnings(), _announce_compiling():
            yield
    except BrokenPipeError:
        raise  # click ends quietly
    except _USER_ERRORS as error:
        raise click.ClickException(_describe(error)) from error
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show warnings as sentences. A large corpus may have a note for each file, so those are cut short."""
    from ..features import DownloadNote
    from ..io import ReadingNote

    n_notes = 0

    def show(message: object, category: type[Warning], *_: object, **__: object) -> None:
        nonlocal n_notes
        if issubclass(category, DownloadNote):
            note(message)
        elif issubclass(category, ReadingNote):
            n_notes += 1
            if n_notes <= _MAX_NOTES:
                note(message)
        else:
            warn(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", ReadingNote)
        warnings.showwarning = show
        try:
            yield
        finally:
            if n_notes > _MAX_NOTES:
                note(f"{n_notes - _MAX_NOTES:,} more notes on how files were read are not shown.")


@contextmanager
def _prompt_interrupt() -> Iterator[None]:
    """Give Ctrl-C a second to clean up, and then leave: a thread that is compiling cannot be stopped."""

    def leave() -> None:
        for child in multiprocessing.active_children():
            child.terminate()
        os._exit(_INTERRUPTED)

    deadline = threading.Timer(1, leave)

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.unraisablehook = lambda _: None  # the compiler's callbacks would print the exception
        os.write(2, b"\nInterrupted.\n")
        deadline.start()
        raise KeyboardInterrupt

    previous = signal.getsignal(signal.SIGINT)
    if previous is not signal.default_int_handler or threading.current_thread() != threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        deadline.cancel()
        signal.signal(signal.SIGINT, previous)


@contextmanager
def _announce_compiling() -> Iterator[None]:
    from numba.core import event

    announced = mmap.mmap(-1, 1)  # A flag that forked processes share.

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if not announced[0]:
                announced[0] = True
                click.echo("Compiling the solver (about ten seconds; later runs reuse it).", err=True)

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__
