import os
import shutil

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the services; before NumPy loads
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and torch's idle threads spin

import pytest
from hypothesis import settings
from support import ROOT, serve_pair

import mimolink
from mimolink.core.garbage import collect_seldom
from mimolink.image.files import PHOTOGRAPH, read_image
from mimolink.registry.catalogue import Catalogue

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("long", deadline=None, max_examples=500, database=None)
settings.load_profile("quick")
collect_seldom()

SLOWEST_FILES = ("test_examples.py", "test_training.py", "test_compose.py", "test_docs.py")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(scope="session")
def catalogue():
    return Catalogue(device="cpu")


@pytest.fixture(scope="session")
def stored_models(tmp_path_factory):
    """One folder of all the small models that releases have written."""
    folder = tmp_path_factory.mktemp("stored-models")
    for manifest in ROOT.glob("tests/stored/**/models/*/manifest.json"):
        shutil.copytree(manifest.parent, folder / manifest.parent.name)
    return folder


@pytest.fixture(scope="session")
def indoor():
    return mimolink.generate("indoor", 512, seed=11)


@pytest.fixture(scope="session")
def outdoor():
    return mimolink.generate("outdoor", 256, seed=12)


@pytest.fixture(scope="session")
def photograph():
    return read_image(PHOTOGRAPH)[0]


@pytest.fixture(scope="session")
def pair():
    """A UE and a BS that tests share, and so must not stop."""
    with serve_pair() as services:
        yield services


@pytest.fixture(scope="session")
def link(pair):
    with mimolink.Link(pair[0].address) as link:
        yield link


@pytest.fixture(scope="session")
def bs_link(pair):
    with mimolink.Link(pair[1].address) as link:
        yield link
