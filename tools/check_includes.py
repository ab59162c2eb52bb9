"""Checks that includes run one way, and that the cores and the store keep to their jobs."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# For each folder, what its files may include of ours. The longest prefix applies.
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    "common/base/": ("common/base/",),
    "common/model/": ("common/base/", "common/model/"),
    "common/": ("common/",),
    "server/scheduler/": ("common/base/", "common/model/", "common/triage/triage.h", "server/scheduler/"),
    "server/db/": ("common/", "server/scheduler/", "server/db/"),
    "server/storage/": ("common/", "server/storage/"),
    "server/http/": ("common/", "server/http/"),
    "server/outbound/": ("common/", "server/scheduler/", "server/db/", "server/outbound/"),
    "server/cli/": ("common/", "server/cli/"),
    "server/": ("common/", "server/"),
    "agent/core/": ("common/base/", "common/model/", "agent/core/"),
    "agent/": ("common/", "agent/"),
}
CORES = ("server/scheduler/", "agent/core/")
NOT_IN_A_CORE = re.compile(
    r"(uv|sqlite3|curl/curl|microhttpd|time|unistd|sys/\w+"
    r"|common/base/(clock|file|loop|process|log))\.h"
)
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]', re.MULTILINE)


def faults_in(path: str, text: str) -> Iterator[str]:
    folder = max((prefix for prefix in MAY_INCLUDE if path.startswith(prefix)), key=len)
    for quote, header in INCLUDE.findall(text):
        if quote == '"' and not header.startswith(MAY_INCLUDE[folder]):
            yield f"{path}: {folder} may not include {header}"
        elif header.startswith("server/cli/") and folder != "server/cli/":
            yield f"{path}: only the CLI may include {header}"
        elif path.startswith(CORES) and NOT_IN_A_CORE.fullmatch(header):
            yield f"{path}: a core does no I/O and reads no clock, so it may not include {header}"
        elif header in ("sqlite3.h", "server/db/db.h") and folder != "server/db/":
            yield f"{path}: SQL lives in server/db/ alone"


def main() -> int:
    paths = sorted(p for top in ("common", "server", "agent") for p in Path(top).rglob("*.[ch]"))
    faults = [fault for path in paths for fault in faults_in(path.as_posix(), path.read_text())]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
