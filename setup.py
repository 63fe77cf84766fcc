import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

EXTRAS = {
    "returnn": ["returnn>=1.20241115.151509", "dm-tree", "sentencepiece>=0.1.97"],
    "audio": ["soundfile>=0.12.1", "soxr>=0.3", "scipy>=1.6", "av>=12", "miniaudio>=1.59"],
    "huggingface": ["pyarrow>=15"],
    "plot": ["matplotlib>=3.6"],
    # The package named sisyphus on PyPI is unrelated.
    "sisyphus": ["sisyphus @ git+https://github.com/rwth-i6/sisyphus.git"],
}
# What checkouts of Sisyphus and i6_core import.
FOR_SISYPHUS = ["psutil", "ipython", "flask"]
FOR_I6_CORE = ["black", "librosa"]
EXTRAS["demo"] = [*EXTRAS["returnn"], *FOR_SISYPHUS]
EXTRAS["test-quick"] = [
    *EXTRAS["returnn"],
    *EXTRAS["audio"],
    *EXTRAS["huggingface"],
    *EXTRAS["plot"],
    *FOR_SISYPHUS,
    "pytest",
    "pytest-xdist",
    "hypothesis",
]
# With resampy and datasets, the tests compare with what users run today.
EXTRAS["test"] = [*EXTRAS["test-quick"], *FOR_I6_CORE, "resampy", "datasets", "better-exchook", "setuptools", "wheel"]
EXTRAS["lint"] = ["ruff", "mypy", "types-tqdm"]

setup(
    name="i6_hdf_recipes",
    version=re.search(r'__version__ = "(.+)"', (HERE / "i6_hdf_recipes" / "version.py").read_text())[1],
    description="Quick and safe HDF dumps for RETURNN, as Sisyphus jobs, from the command line or from Python",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    packages=find_packages(include=["i6_hdf_recipes", "i6_hdf_recipes.*"]),
    package_data={"i6_hdf_recipes": ["py.typed", "support/only_this_package/*.py"]},
    python_requires=">=3.8",
    install_requires=["numpy>=1.23", "h5py>=3.8", "xxhash>=3", "tqdm>=4.50"],
    extras_require=EXTRAS,
    entry_points={"console_scripts": ["i6-hdf = i6_hdf_recipes.cli:main"]},
)
