import pytest


@pytest.fixture
def home(user_config):
    """The folder that stands for the user's home, where other programs keep their files."""
    return user_config.parents[1]
