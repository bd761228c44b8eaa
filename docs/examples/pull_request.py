"""Makes a pull request to a copy of the project in store/, and checks it with `flowlaw diff`.

The copy is made in a temporary folder, or in a new folder that is given as an argument.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EDITS = {
    "shop/rules.py": ('== "paid"', '!= "open"'),
    "shop/orders.py": (
        'orders.select("shop", "cents")',
        'orders.groupBy("shop").agg(F.sum("cents").alias("cents"))',
    ),
}
# Git's own variables could point it at another repository, as they do inside a hook.
ENVIRONMENT = {x: y for x, y in os.environ.items() if not x.startswith("GIT_")}


def check_in(folder):
    def git(*words):
        settings = ["user.name=you", "user.email=you@example.com", "commit.gpgsign=false"]
        command = ["git", *(x for setting in settings for x in ("-c", setting)), *words]
        subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)

    shutil.copytree(Path(__file__).with_name("store"), folder)
    git("init", "-b", "main")
    git("add", "-A")
    git("commit", "--no-verify", "-m", "Report revenue")
    git("switch", "-c", "tidy-up")
    for name, (old, new) in EDITS.items():
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    print("$ flowlaw diff main", flush=True)
    command = [sys.executable, "-m", "flowlaw", "diff", "main"]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT).returncode


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        status = check_in(Path(sys.argv[1]) if sys.argv[1:] else Path(scratch, "store"))
    sys.exit(0 if status == 1 else 1)  # the pull request has a slip, which must be found
