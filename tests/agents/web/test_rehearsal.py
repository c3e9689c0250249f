"""The rules are compiled before a link is printed, and not on somebody's first click."""

import subprocess
import sys

from helpers.envs import BUNNY_V1, CELESTIAL

# In a process of its own, since other tests have loaded the rules in this one.
SCRIPT = """
import sys
from numba.core import event
from rainbow_agents.commands.play import play
from rainbow_agents.watching.controls import web_controls_for
from rainbow_agents.web import server

def first_moves(host, address, opens_browser):
    live, loaded = host.deal().live, []
    with event.install_timer("numba:compiler_lock", loaded.append):
        for _ in range(3):
            for seat in live.people_to_move:
                live.choose(seat, web_controls_for(live.game, seat).choices()[-1].move)
            live.advance()
    print(len(live.replay.moves), loaded)

server.serve = first_moves
for game in sys.argv[1:]:
    play(game, players=2, people=2, seed=1, web=True, no_hints=True)
"""


def test_the_first_moves_load_no_compiled_code(tmp_path):
    command = [sys.executable, "-c", SCRIPT, CELESTIAL, BUNNY_V1]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == ["3 []", "3 []"], done.stderr
