import os
import signal

import matplotlib
import pytest
from hypothesis import settings

from workbench.search import checkpoints

# The workers fill the cores. They start after this, as do notebooks' kernels, and inherit it.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
# A shell's background job ignores interrupts, and the tests that raise one would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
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
