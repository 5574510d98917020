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
VERSION = "0.3.2+align.3"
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

# Some learners refit from their old weights, which mean nothing once `initialize` has rescaled the features.
# Only a model that sets `restarts_on_fit` is affected, so PyStruct's own models behave as published.
RESTART = r"""\g<0>
            if getattr(self.model, 'restarts_on_fit', False) and hasattr(self, 'timestamps_'){}:
                self.w, self.{} = np.zeros(self.model.size_joint_feature), 0"""
RESTART_BASE = r"""\g<0>
        if getattr(self.model, 'restarts_on_fit', False):
            self.base_ssvm.w, self.base_ssvm.t = np.zeros(self.model.size_joint_feature), 0"""
# Completions under random weights would mislead such a model, so its first pass learns from `init_latent`.
RESTART_LATENT = r"""        first_targets = Y
        if getattr(self.model, 'restarts_on_fit', False) and not warm_start:
            self.w, self.t = np.zeros(self.model.size_joint_feature), 0
            first_targets = self.model.init_latent(X, Y) if H_init is None else H_init
\g<0>"""
TARGETS = r"""\g<0>
                targets = Y if iteration else first_targets"""
# The published `score` takes the true labels for latent states, and so is wrong for LatentGraphCRF.
SCORE_LABELS = r"""if hasattr(self.model, 'base_loss'):
            losses = [self.model.base_loss(*pair) for pair in zip(Y, self.predict(X), strict=True)]
        elif \1"""

# (end of the file's name, pattern, replacement)
EDITS = [
    # What NumPy and scikit-learn have dropped.
    (".py", r"\bnp\.(int|float|bool)\b", r"\1"),
    (".py", r"sklearn\.externals\.joblib", "joblib"),
    # Samples of different sizes.
    ("maxprod.py", r"np\.all\((edges\[:, [01]\]) == ", r"np.array_equal(\1, "),
    ("n_slack_ssvm.py", r"np\.all\(y_hat_plain ==", "np.array_equal(y_hat_plain,"),
    ("one_slack_ssvm.py", r"np\.all\(y_1 == y_2\)", "np.array_equal(y_1, y_2)"),
    ("latent_graph_crf.py", r"np\.array\((\[self\._get_features\(x\) for x in X\])\)", r"\1"),
    ("latent_grid_crf.py", r"X\.reshape\(X\.shape.*\),", "[self._get_features(x) for x in X],"),
    ("latent_grid_crf.py", r"Y\.reshape\(Y\.shape\[0\], -1\)", "[y.ravel() for y in Y]"),
    (
        "latent_grid_crf.py",
        r"return np\.array\(H\)\.reshape\(Y\.shape\)",
        "H = [h.reshape(y.shape) for h, y in zip(H, Y)]\n"
        "        return np.array(H) if len({h.shape for h in H}) == 1 else H",
    ),
    # Slips.
    ("graph_functions.py", r"np\.max\(edges\)", "np.max(edges, initial=0)"),
    (
        "unstructured_svm.py",
        r"batch_joint_feature\(self, X, Y\)",
        "batch_joint_feature(self, X, Y, Y_true=None)",
    ),
    ("one_slack_ssvm.py", r"np\.all\(pw_m_1, pw_m_2\)", "np.array_equal(pw_m_1, pw_m_2)"),
    ("subgradient_latent_ssvm.py", r"self\.j_jobs", "self.n_jobs"),
    ("subgradient_latent_ssvm.py", r"verbose = self\.verbose - 1", "verbose = max(self.verbose - 1, 0)"),
    ("subgradient_latent_ssvm.py", r"if (hasattr\(self\.model, 'batch_loss'\))", SCORE_LABELS),
    ("latent_structured_svm.py", r"self\.base_ssvm\.w = C_", "self.base_ssvm.C = C_"),
    ("latent_structured_svm.py", r"self\.logger\(self, iteration\)", r"\g<0>\n        return self"),
    # What a model may ask of the learners.
    ("frankwolfe_ssvm.py", r"self\.model\.initialize\(X, Y\)", RESTART.format("", "l")),
    ("subgradient_ssvm.py", r"self\.model\.initialize\(X, Y\)", RESTART.format(" and not warm_start", "t")),
    ("latent_structured_svm.py", r"self\.model\.initialize\(X, Y\)", RESTART_BASE),
    ("subgradient_latent_ssvm.py", r" +self\.grad_old = .*", RESTART_LATENT),
    ("subgradient_latent_ssvm.py", r"positive_slacks = 0", TARGETS),
    ("subgradient_latent_ssvm.py", r"zip\(X, Y\):", "zip(X, targets):"),
    ("subgradient_latent_ssvm.py", r"Y\[batch\]", "targets[batch]"),
    (
        "one_slack_ssvm.py",
        r" tol = self\.tol\n",
        " tol = max(self.tol, getattr(self.model, 'least_tol', self.tol))\n",
    ),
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
