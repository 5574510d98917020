"""The ``pystruct-align`` command. Each command imports its work when run, so that --help is quick."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from math import isnan
from pathlib import Path
from typing import Any

import click

from .. import __version__
from .terminal import plain_messages, printable

__all__ = ["main"]

_FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_FORMAT = click.Choice(
    ["srt", "vtt", "csv", "json", "textgrid", "eaf", "audacity", "chapters", "table"], case_sensitive=False
)
_METHOD = click.Choice(["aligner", "clustering", "ordered-model"])
_BACKGROUND = click.Choice(["optional", "required", "none"])


class _Range(click.FloatRange):
    """Unlike click's own, it refuses "nan", which is neither below nor above a bound."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if isnan(number):
            self.fail(f"{value!r} is not a valid number.", param, ctx)
        return number


_STRETCH = _Range(0.001, 10_000_000)  # seconds


def _seconds(value: str) -> float:
    if re.fullmatch(r"\d{0,7}\.?\d{1,9}", value) and float(value) > 0:
        return float(value)
    raise click.BadParameter(f"{value!r} is not a positive number of seconds, such as 2.5.")


def _frame_rate(value: str) -> Fraction:
    if re.fullmatch(r"\d*\.?\d+(/\d*\.?\d+)?", value):
        frames, _, seconds = value.partition("/")
        if Fraction(seconds or 1) and 0.001 <= (rate := Fraction(frames) / Fraction(seconds or 1)) <= 1e6:
            return rate
    raise click.BadParameter(
        f"{value!r} is not a rate such as 25, 29.97 or 30000/1001, from 0.001 to 1000000."
    )


def _option(name: str, type: Any, help: str, metavar: str | None = None, **more: Any) -> Any:
    return click.option(*name.split(), type=type, help=help, metavar=metavar, show_default=True, **more)


_TIER = _option(
    "--tier", str, "Tier or column of the times to read; by default, the one that matches.", "NAME"
)
_RECURSIVE = _option("-r --recursive", bool, "Search subfolders too.", is_flag=True)


def _options(*options: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """One decorator for several."""

    def add(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


_TEXTS = "words, labels, root, root+dobj, vna, word2vec, word2vec:FILE or model:NAME"
_OUTPUT = _option("-o --output", _NEW_FOLDER, "Folder for the results.", required=True)
_FORMATS = _option(
    "--format formats", _FORMAT, "Format of the results; may be repeated.", multiple=True, default=["srt"]
)
_SCRIPT = _option("--script", _FILE, "One script for all recordings.")
# With _SCRIPT, these are the fields that ``inputs.Inputs`` always needs.
_INPUTS = _options(
    click.argument("path", type=_FILE_OR_FOLDER),
    _option(
        "--fps", _frame_rate, "Rows a second of .npy files, or logs without times: 25, 30000/1001.", "RATE"
    ),
    _option("--times", _FILE_OR_FOLDER, "Known times: a folder with a file a recording, or one table."),
    _TIER,
    _RECURSIVE,
    _option("--text", str, f"Text features: {_TEXTS}. By default words, or labels for symbols.", "NAME"),
    _option("--video", str, "Video features: motion (default), trajectories or model:NAME.", "NAME"),
    _option("--sound", bool, "Add the videos' sound tracks to their features.", is_flag=True),
    _option("--window", _STRETCH, "Stretch of a recording that a row of features describes.", "SECONDS"),
    _option(
        "--step", _STRETCH, "Time between rows of features; by default it follows the scripts.", "SECONDS"
    ),
    _option("--device", str, "Where pretrained models run, such as cuda.", "NAME", default="cpu"),
    _option("--cache", _NEW_FOLDER, "Where features are kept between runs."),
    _option("--background", _BACKGROUND, "Time between lines is optional by default."),
    _option("-j --jobs", click.IntRange(1), "Threads; by default, one a core.", "N"),
    _option("--scheduler", str, "Run on the Dask cluster at this address.", "ADDRESS"),
)
_MODELS = _options(
    _option("--save-model", _NEW_FILE, "Save what was learned to this file."),
    _option("--model", _FILE, "Apply a saved model, and learn nothing."),
    _option("--overwrite", bool, "Replace edited files (never inputs or corrections).", is_flag=True),
)
_ALIGNMENT = _options(
    _OUTPUT,
    _SCRIPT,
    _INPUTS,
    _option("--min-duration", _seconds, "Shortest time that a line takes.", "SECONDS"),
    _option("--max-duration", _seconds, "Longest time that a line takes.", "SECONDS"),
    _option("--allow-missing", bool, "Report lines that never happen as missing.", is_flag=True),
    _MODELS,
)


def _check_model_options(options: dict[str, Any], *more: str) -> None:
    if options["model"]:
        for name in ("text", "video", "sound", "window", "step", "background", "save_model", *more):
            if options[name]:
                raise click.UsageError(f"--{name.replace('_', '-')} is for training. Drop it, or --model.")


def _check_alignment_options(options: dict[str, Any]) -> None:
    _check_model_options(options)
    if (options["min_duration"] or 0) > (options["max_duration"] or float("inf")):
        raise click.UsageError("--min-duration is longer than --max-duration.")


@contextmanager
def _working() -> Iterator[None]:
    """:func:`plain_messages`, with garbage collection kept off the libraries that it imports."""
    gc.disable()
    try:
        with plain_messages():
            gc.freeze()
            gc.enable()
            yield
    finally:
        gc.enable()


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Errors quote the names and the text of files, which the terminal must not obey."""
        try:
            return super().invoke(ctx)
        except click.ClickException as error:
            message = error.format_message()
            if printable(message) == message:
                raise
            if isinstance(error, click.UsageError):
                raise click.UsageError(printable(message), error.ctx) from None
            raise click.ClickException(printable(message)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="pystruct-align")
def main() -> None:
    """Find when each line of a script happens in a recording.

    \b
    Examples:
      pystruct-align demo
      pystruct-align align videos/ -o out/
      pystruct-align review videos/ -o out/
      pystruct-align transcribe new/ -o out/ --model kitchen.model
      pystruct-align score out/ truth/
    """


@main.command()
@_FORMATS
@_ALIGNMENT
@_option("--method", _METHOD, "By default the aligner, or that of --model. The ordered model needs --times.")
def align(**options: Any) -> None:
    """Give every line of every script a start and an end.

    PATH is a recording, or a folder of them: videos, sound files, sensor logs (CSV, TSV) or feature
    matrices (.npy, a row a frame). Beside each lies NAME.txt, which says in order what happens, one
    thing a line. Recordings that share words teach each other, so align them together. Results go to
    OUTPUT/NAME.srt, with a page that plays them, alignment.html. Cues that you change in a result
    are known times from the next run on.

    \b
    Examples:
      pystruct-align align videos/ -o out/
      pystruct-align align soup.mp4 -o out/ --video model:google/siglip-base-patch16-224
      pystruct-align align features/ -o out/ --fps 30000/1001 --format json
      pystruct-align align study/ -o out/ --recursive --format eaf --format table
      pystruct-align align videos/ -o out/ --script steps.txt --allow-missing
      pystruct-align align videos/ -o out/ --times known/ --save-model kitchen.model
      pystruct-align align videos/ -o out/ --times known/ --method ordered-model
      pystruct-align align new/ -o out/ --model kitchen.model
    """
    _check_alignment_options(options)
    with _working():
        from .alignment import run_align

        run_align(**options)


@main.command()
@_option("--format formats", _FORMAT, "Format of the results; by default, those in OUTPUT.", multiple=True)
@_ALIGNMENT
@_option("--port", click.IntRange(0, 65535), "Port on 127.0.0.1; 0 takes a free one.", "N", default=0)
@_option("--no-browser", bool, "Only print the page's address.", is_flag=True)
@_option("--method", _METHOD, "Only there to say why it is refused.", hidden=True)
def review(**options: Any) -> None:
    """Correct a few lines in the browser, and the rest follow.

    Takes PATH and the options as align does, aligns, and opens a page on this computer. Corrections are
    saved at once in OUTPUT/corrections, the aligner learns from them, and the results are rewritten.

    \b
    Example:
      pystruct-align review videos/ -o out/
    """
    _check_alignment_options(options)
    with _working():
        from .review import run_review

        run_review(**options)


@main.command()
@_FORMATS
@_OUTPUT
@_INPUTS
@_MODELS
def transcribe(**options: Any) -> None:
    """Say what happens, and when, in recordings that have no script.

    With --model, every recording in PATH is labelled with the lines that the model was trained on.
    Without, the recordings that have a script train the aligner, and the others are labelled.

    \b
    Examples:
      pystruct-align transcribe new/ -o out/ --model kitchen.model
      pystruct-align transcribe videos/ -o out/ --format csv
    """
    _check_model_options(options, "times", "tier")
    with _working():
        from .transcription import run_transcribe

        run_transcribe(script=None, **options)


@main.command()
@click.argument("results", type=_FILE_OR_FOLDER)
@click.argument("truth", type=_FILE_OR_FOLDER)
@_option("--format", _FORMAT, "Which results to score, if there are several formats.")
@_TIER
@_RECURSIVE
def score(**options: Any) -> None:
    """Compare results with true times.

    RESULTS and TRUTH are two files, or two folders whose files pair by name. A table of several
    recordings stands for a folder. Every line that TRUTH times is scored; a missing one scores 0.

    \b
    Example:
      pystruct-align score out/ truth/
    """
    with _working():
        from .scoring import run_score

        run_score(**options)


@main.command()
@_SCRIPT
@_INPUTS
@_option("--timed-fraction", _Range(0, 1, max_open=True), "Share to train on.", default=0.5)
@_option("--splits", click.IntRange(1), "Number of random splits.", "N", default=5)
@_option("--method methods", str, "Run only this method; may be repeated.", "NAME", multiple=True)
def compare(**options: Any) -> None:
    """Score every method on recordings whose times are known.

    PATH is laid out as for align, and --times gives the truth. ChainCRF and the ordered model
    need PyStruct.

    \b
    Example:
      pystruct-align compare features/ --fps 25 --times truth/ --text labels
    """
    if options["times"] is None:
        raise click.UsageError("Missing option '--times', the folder of true times.")
    with _working():
        from .evaluation import run_compare

        run_compare(**options)


@main.command()
@_option("--plot", _NEW_FILE, "Draw a strip to this new file, such as demo.png.")
def demo(plot: Path | None) -> None:
    """Place digit names along strips of real handwriting.

    Needs no files and no download.
    """
    with plain_messages():
        from .evaluation import run_demo

        run_demo(plot)
