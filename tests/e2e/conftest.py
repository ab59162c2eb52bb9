import os
import shutil
import tempfile
from pathlib import Path

import pytest

from forges import Service
from git_servers import app, serve  # noqa: F401 (fixtures)
from lab import Lab


@pytest.fixture
def service():
    """A mock of a forge's API, or of a chat service."""
    service = Service()
    yield service
    service.close()


@pytest.fixture
def site(build):
    """A server, with the programs and the lab's directory where any user can reach them."""
    if os.getuid():
        pytest.skip("only root can run programs as another user")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        directory.chmod(0o755)
        for part in ("bin", "libexec"):
            shutil.copytree(build / part, directory / "build" / part)
        lab = Lab(directory / "build", directory)
        del lab.env["POCL_CACHE_DIR"]
        try:
            lab.start_server()
            yield lab
        finally:
            lab.close()
