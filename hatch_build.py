"""Leave py-spy out where its wheels do not fit, as on Alpine, so that installing needs no Rust.

No environment marker tells musl from glibc. pulse then reads Python's stacks by its own means.
"""

import sys

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags


class WithoutPySpy(MetadataHookInterface):
    def update(self, metadata):
        if sys.platform == "linux" and not any("manylinux" in tag for tag in platform_tags()):
            needs = metadata["dependencies"]
            metadata["dependencies"] = [need for need in needs if not need.startswith("py-spy")]
