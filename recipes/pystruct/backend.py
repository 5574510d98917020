"""PEP 517 backend that repackages PyStruct's last official wheel for current Python."""

import argparse
import base64
import hashlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
VERSION = "0.3.2+align.2"
NAME = f"pystruct-{VERSION}"
OFFICIAL = "pystruct==0.3.2 --hash=sha256:1a19a27e02f60fdbd1441130e22f1c815a2d8da14acc74bdacab21808257e8cb"
PLATFORM = "--only-binary=:all: --platform win_amd64 --python-version 3.6 --abi cp36m"
REQUIRES = ["numpy", "scipy", "scikit-learn", "joblib", "cvxopt", "numba"]
# pip's options that say where packages come from, apart from --no-index.
SOURCES = [
    "--index-url -i",
    "--extra-index-url",
    "--find-links -f",
    "--trusted-host",
    "--proxy",
    "--cert",
    "--client-cert",
]
KERNELS = {"pystruct/inference/_viterbi.py": "viterbi.py", "pystruct/models/utils.py": "utils.py"}

# Two learners refit from their old weights, which mean nothing once `initialize` has rescaled the features.
# Only a model that sets `restarts_on_fit` is affected, so PyStruct's own models behave as published.
RESTART = r"""\g<0>
            if getattr(self.model, 'restarts_on_fit', False) and hasattr(self, 'timestamps_'){}:
                self.w, self.{} = np.zeros(self.model.size_joint_feature), 0"""

# (end of the file's name, pattern, replacement)
EDITS = [
    (".py", r"\bnp\.(int|float|bool)\b", r"\1"),
    (".py", r"sklearn\.externals\.joblib", "joblib"),
    ("maxprod.py", r"np\.all\((edges\[:, [01]\]) == ", r"np.array_equal(\1, "),
    ("n_slack_ssvm.py", r"np\.all\(y_hat_plain ==", "np.array_equal(y_hat_plain,"),
    ("one_slack_ssvm.py", r"np\.all\(y_1 == y_2\)", "np.array_equal(y_1, y_2)"),
    ("subgradient_latent_ssvm.py", r"self\.j_jobs", "self.n_jobs"),
    ("frankwolfe_ssvm.py", r"self\.model\.initialize\(X, Y\)", RESTART.format("", "l")),
    ("subgradient_ssvm.py", r"self\.model\.initialize\(X, Y\)", RESTART.format(" and not warm_start", "t")),
]


def _installer():
    """Return the arguments and the working folder of the pip that started this build.

    pip passes its environment on to a backend, but not its options. Only Linux shows them.
    """
    process = Path("/proc", str(os.getppid()))
    try:
        words = [os.fsdecode(word) for word in (process / "cmdline").read_bytes().split(b"\0")]
        folder = (process / "cwd").resolve(strict=True)
    except OSError:
        return [], None
    for place, word in enumerate(words):
        if re.search(r"(^|^-m|/)pip[\d.]*(/__main__\.py|/__pip-runner__\.py)?$", word):
            return words[place + 1 :], folder
    return [], None


def _source_options(arguments):
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--no-index", action="store_true")
    for names in map(str.split, SOURCES):
        parser.add_argument(*names, dest=names[0], action="append", default=[])
    given = vars(parser.parse_known_args(arguments)[0])
    no_index = ["--no-index"] if given.pop("no_index") else []
    return no_index + [f"{name}={value}" for name, values in given.items() for value in values]


def _download():
    """Return the official wheel's files, from wherever the user has told pip to look."""
    arguments, working_folder = _installer()
    with tempfile.TemporaryDirectory() as folder:
        requirements = Path(folder, "requirements.txt")
        requirements.write_text(OFFICIAL)
        command = [sys.executable, "-P", "-m", "pip", "download", "--no-deps", "--require-hashes"]
        command += [*PLATFORM.split(), *_source_options(arguments), "-r", requirements, "-d", folder]
        if subprocess.run(command, cwd=working_folder).returncode:
            raise SystemExit(
                "Cannot get PyStruct's official wheel. To install offline, put it in a folder that you give "
                f"to --find-links. This fetches it: pip download --no-deps {PLATFORM} pystruct==0.3.2"
            )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}


def _edit(files):
    for ending, pattern, replacement in EDITS:
        n_matches = 0
        for name in [name for name in files if name.endswith(ending)]:
            text, count = re.subn(pattern, replacement, files[name].decode().replace("\r\n", "\n"))
            files[name] = text.encode()
            n_matches += count
        if not n_matches:
            raise RuntimeError(f"The edit {pattern!r} matches nothing in PyStruct's *{ending}")


def _metadata(official=""):
    credits = re.findall(r"^(?:Summary|Home-page|Author|Author-email|License): [^\r\n]*", official, re.M)
    lines = ["Metadata-Version: 2.1", "Name: pystruct", f"Version: {VERSION}", *credits]
    return "\n".join([*lines, *(f"Requires-Dist: {name}" for name in REQUIRES), ""]).encode()


def _record_line(name, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    official = _download()
    files = {name: content for name, content in official.items() if name.endswith((".py", ".pickle"))}
    _edit(files)
    files |= {name: (HERE / "kernels" / source).read_bytes() for name, source in KERNELS.items()}
    info = f"{NAME}.dist-info"
    files[f"{info}/METADATA"] = _metadata(official["pystruct-0.3.2.dist-info/METADATA"].decode())
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: recipe\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = "".join(_record_line(*entry) for entry in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    path = Path(wheel_directory, f"{NAME}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path.name


def build_sdist(sdist_directory, config_settings=None):
    path = Path(sdist_directory, f"{NAME}.tar.gz")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(path, "w:gz") as archive:
        Path(folder, "PKG-INFO").write_bytes(_metadata())
        archive.add(Path(folder, "PKG-INFO"), f"{NAME}/PKG-INFO")
        for name in ["pyproject.toml", "backend.py", *(f"kernels/{source}" for source in KERNELS.values())]:
            archive.add(HERE / name, f"{NAME}/{name}")
    return path.name
