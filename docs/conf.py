"""Settings of the manual. Build it with ``sphinx-build docs docs/_build/html``."""

import pystruct_align

project = "pystruct_align"
author = copyright = "The pystruct_align developers"
release = pystruct_align.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_title = project
html_theme = "furo"

autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "set_fit_request, set_predict_request, set_transform_request",  # From scikit-learn.
}
autodoc_typehints = "none"  # The docstrings give types with their shapes.
napoleon_use_ivar = True
strip_signature_backslash = True  # Or fitted attributes lose their final underscore.

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "backreferences_dir": "gallery/backreferences",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
}
