"""Maps the top-level folders into one package."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["tsbias", "tsbias.*"]),
        "tsbias.tui",
        *(f"tsbias.tui.{name}" for name in find_packages("tui")),
    ],
    package_dir={"tsbias": "tsbias", "tsbias.tui": "tui"},
)
