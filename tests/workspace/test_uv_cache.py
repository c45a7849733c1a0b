from swarm_tui.workspace.uv_cache import unused_wheels
from tests.support import write_files


def test_only_wheels_that_the_project_leads_to_are_used(tmp_path):
    requirements = "Requires-Dist: trove-classifiers>=1\nRequires-Dist: torch; extra == 'big'\n"
    files = {
        "pyproject.toml": 'requires = ["Hatchling>=1"]',
        "archive-v0/a/hatchling-1.dist-info/METADATA": requirements,
        "archive-v0/b/trove_classifiers-1.dist-info/METADATA": "",
        "archive-v0/c/torch-2.dist-info/METADATA": "",
    }
    write_files(tmp_path, files)
    assert unused_wheels(tmp_path, [tmp_path]) == [tmp_path / "archive-v0/c"]
