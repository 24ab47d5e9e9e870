"""A queued run: sleeps until the runs before it have ended, and then becomes the trainer."""

import os
import sys
import time
from pathlib import Path

from tsbias.runs.jobs import is_busy, train_command
from tsbias.tui.jobs import TICKET, Ticket

_NAP_SECONDS = 0.5


def wait_and_train(folder: Path) -> None:
    if (ticket := Ticket.read(folder)) is None:
        return
    for earlier in ticket.after:
        while is_busy(Path(earlier)) and (folder / TICKET).exists():
            time.sleep(_NAP_SECONDS)
    try:
        (folder / TICKET).unlink()
    except FileNotFoundError:
        return  # It was taken out of the queue.
    command = train_command(ticket.config, folder)
    os.execv(command[0], command)


if __name__ == "__main__":
    wait_and_train(Path(sys.argv[1]))
