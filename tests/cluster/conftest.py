import pytest

from tests.cluster.dask_processes import Cluster
from tests.work.workers import WRITERS


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"), tmp_path_factory.getbasetemp())
    yield started
    started.end()


@pytest.fixture
def cluster(shared_cluster):
    """It has the workers `a` and `b`, whatever the last test did to them."""
    for name in shared_cluster.workers.keys() - {"a", "b"}:
        shared_cluster.end_worker(name)
    return shared_cluster.start("a", "b")


@pytest.fixture
def on_cluster(swarm, shared_cluster, events):
    def run(**flags):
        usual = {"cluster": shared_cluster.address, "on_event": events.append, "branch": "out"}
        return swarm("Mend each key.", **WRITERS | usual | flags)

    return run
