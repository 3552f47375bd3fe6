"""The one thing that setup.cfg cannot say: configs/ is installed inside the package."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["sparse_convonet*"]), "sparse_convonet.configs"],
    package_dir={"sparse_convonet": "sparse_convonet", "sparse_convonet.configs": "configs"},
)
