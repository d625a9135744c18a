import pytest

from harness import Waterline
from scripted_models import scripted_api


@pytest.fixture
def waterline(tmp_path):
    """Makes a Waterline (see the harness), serving unless `serve=False`. A stack trace in its log fails the test."""
    made = []

    def make(cards=None, serve=True, **options):
        made.append(Waterline(tmp_path, cards, **options))
        return made[-1].start() if serve else made[-1]

    yield make
    for instance in made:
        instance.stop()
    assert not [instance.stderr() for instance in made if "Traceback" in instance.stderr()]


@pytest.fixture
def api():
    """A scripted model on loopback. A request that is not in its provider's shape fails the test."""
    with scripted_api() as api:
        yield api
