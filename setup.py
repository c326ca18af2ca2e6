"""Installs mrl. The links inside `mrl/` bring in the four sibling folders."""

import pathlib
import re

import setuptools

ROOT = pathlib.Path(__file__).parent
VERSION = re.findall(r'VERSION = "(.+)"', (ROOT / "mrl/base/version.py").read_text("utf-8"))[0]

setuptools.setup(
    name="mrl",
    version=VERSION,
    description="Planning and learning in games: search, self-play and deep RL in Acme loops.",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=setuptools.find_packages(include=["mrl", "mrl.*"]),
    package_data={
        "": ["py.typed", "*.html", "*.css", "*.js", "*.tar.xz"],
        "mrl.examples": ["orbit_bot/*.py"],
    },
    install_requires=[
        "absl-py>=2.0",
        "bsuite>=0.3.6",
        "cloudpickle>=3.0",
        # Later releases need Launchpad, which has no wheel for a current Python.
        "dm-acme>=0.2.2,<0.3",
        "dm-env>=1.6",
        "dm-sonnet>=2.0.2",
        "dm-tree>=0.1.8",
        "filelock>=3.12",
        "jinja2>=3.1",
        "loky>=3.5",
        "matplotlib>=3.8.4",
        # mrl/kernels/numba_internals.py uses private parts, which any minor release may change.
        "numba>=0.61,<0.69",
        "numpy>=2.0",
        "pandas>=2.2.2",
        "psutil>=5.9",
        "scipy>=1.13",
        "tensorflow>=2.18",
        "threadpoolctl>=3.5",  # Earlier releases do not see NumPy 2's BLAS.
        "tqdm>=4.66",
    ],
    extras_require={
        # Below 1.33 a resolver falls back to a release with other rules.
        "kaggle": ["kaggle-environments>=1.33"],
        "pettingzoo": ["pettingzoo[classic]>=1.27", "mpe2>=1.2"],
        "gymnasium": ["gymnasium>=1.0"],
        "minatar": ["minatar>=1.0.15", "gymnasium>=1.0"],
        "atari": ["ale-py>=0.11", "gymnasium>=1.0", "opencv-python-headless>=4.8"],
        "openspiel": ["open-spiel>=2.0"],
        "ray": ["ray[client]>=2.40"],
        "browser": ["flask>=3.1"],  # Earlier releases have no `TRUSTED_HOSTS`.
        "tune": ["optuna>=4.0"],
        "tensorboard": ["tensorboard>=2.18"],
        # `mrl setup` installs these two, which pip alone cannot.
        "football": [],
        "unity": [],
        "dev": [
            "bitbully",
            "build",
            "import-linter>=2.18",
            "ipython",
            "mctx",
            "mkdocs",
            "mkdocs-material",
            "mkdocstrings[python]",
            "mypy",
            "pgx",
            "playwright",
            "popgym",
            "pytest",
            "pytest-xdist",
            "ruff",
            "setuptools>=70.1",
        ],
    },
    entry_points={"console_scripts": ["mrl = mrl.experiments.cli:main"]},
)
