"""One process of a team that shares a tiny map, with gloo's threads as far behind as on a very busy machine.

python team_roots.py MEETING_FILE NUMBERS...
"""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

import torch.distributed

from artic3d.runtime import workers

meeting, *numbers = sys.argv[1:]
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=size)
kept = torch.distributed.group.WORLD  # as torch's own modules keep it, when they are imported late


@workers.teamwork
def roots(values):
    found = list(workers.shared_map(math.isqrt, values, "Roots"))
    for thread in Path("/proc/self/task").iterdir():
        if int(thread.name) != os.getpid():
            with suppress(ProcessLookupError):  # a thread of the pool that has just ended
                os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))
    return found


with open(f"{meeting}-{rank}.log", "w") as log:
    try:
        roots([4, -1])
    except ValueError:
        print("refused", file=log)
    print(roots([int(number) for number in numbers]), file=log)
