"""One process of a team, as torchrun would start it, but meeting through a file and on loopback alone.

python team_member.py MEETING_FILE DIE_IN WORDS...
"""

import os
import sys

import torch.distributed

from artic3d import cli
from artic3d.runtime import workers
from artic3d.workflows.guidance import Guide

meeting, die_in, *words = sys.argv[1:]
rank, plain = int(os.environ["RANK"]), workers._map
torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)


def watched(step, items, description, threads):
    if rank and description == die_in:
        os.kill(os.getpid(), 9)
    with open(f"{meeting}-{rank}.log", "a") as log:
        print(description, len(items), file=log)
    return plain(step, items, description, threads)


Guide.objection = lambda *_: None  # an untrained prior is turned down before any work is shared
workers._map, sys.argv = watched, ["artic3d", *words]
cli.main()
