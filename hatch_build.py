"""While the package is installed, compile the main job, so that its first run does not wait."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMPILED = "src/ftrl/_native/compiled"


class Compile(BuildHookInterface):
    def initialize(self, version, build_data):
        cache = Path(self.root, COMPILED)
        shutil.rmtree(cache, ignore_errors=True)
        paths = filter(None, [os.path.join(self.root, "src"), os.environ.get("PYTHONPATH")])
        changed = {"FTRL_CACHE_DIR": str(cache), "PYTHONPATH": os.pathsep.join(paths)}
        # If this fails, the code is compiled when it is first needed.
        subprocess.run([sys.executable, "-B", "-m", "ftrl.cli.warmup"], env=os.environ | changed)
        build_data["artifacts"].append(COMPILED)
