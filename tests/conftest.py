import matplotlib
import pytest
from hypothesis import settings

from workbench.search import checkpoints

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def state_folder(tmp_path_factory):
    """Keep checkpoints out of the real home folder, in this process and in those that it starts."""
    folder = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder))
        patch.setattr(checkpoints, "user_state_path", lambda name: folder / name)
        yield folder
