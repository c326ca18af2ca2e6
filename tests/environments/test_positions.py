import json

import numpy as np
import pytest

import mrl
from benchmarks import solved_positions
from mrl import environments, search
from mrl.environments import positions
from mrl.experiments import lib

CONNECTX = environments.game("connectx")
EMPTY = {"board": [0] * 42, "move score": [-2, -1, 0, 1, 0, -1, -2]}
FULL_COLUMN = {"board": [x for row in range(6) for x in (1 + row % 2, *[0] * 6)]}
FULL_COLUMN["move score"] = [-99, -3, -2, -2, -5, -5, -5]


def save(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "positions.jsonl").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("column", "perfect", "good"), [(3, 1, 1), (2, 0.5, 0.5), (1, 0, 0.5), (0, 0, 0), (7, 0, 0)]
)
def test_grades(tmp_path, column, perfect, good):
    path = save(tmp_path, f"{json.dumps(EMPTY)}\n{json.dumps(FULL_COLUMN)}\n")
    assert lib.grade(path, lambda observation: column) == (2, perfect, good)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_an_editor_reads_like_a_clean_one(tmp_path, encoding):
    clean = positions.read(save(tmp_path, f"{json.dumps(EMPTY)}\n" * 2), CONNECTX)
    edited = save(tmp_path, f"\r\n{json.dumps(EMPTY)} \r\n\r\n{json.dumps(EMPTY)}", encoding)
    np.testing.assert_array_equal(positions.read(edited, CONNECTX).scores, clean.scores)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "line 2: not JSON"),
        ("[1]", "line 2: expected an object"),
        (json.dumps({**EMPTY, "board": [0] * 9}), "line 2: a connectx board is 42 marks"),
        (json.dumps({**EMPTY, "board": [1] + [0] * 41}), "gap under a stone"),
        (json.dumps({**EMPTY, "board": [0] * 35 + [1, 1, 1, 1, 2, 2, 2]}), "game is over"),
        (json.dumps({**EMPTY, "move score": [1, 2]}), "list of 7 numbers"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(mrl.UsageError, match=message):
        positions.read(save(tmp_path, f"{json.dumps(EMPTY)}\n{line}"), CONNECTX)


@pytest.mark.long
def test_every_proof_agrees_with_bitbully(tmp_path):
    solved_positions.write(tmp_path / "solved.jsonl", 150, earliest=18)
    states, scores = positions.read(tmp_path / "solved.jsonl", CONNECTX)
    plans = search.plan(CONNECTX, states, num_simulations=3000, ucb_scaling=3, seed=0)
    places = np.flatnonzero(plans.proven)
    seats = states["step"][places] % 2
    assert len(places) > 75
    np.testing.assert_array_equal(plans.values[places, seats], np.sign(scores[places].max(1)))
    np.testing.assert_array_equal(
        np.sign(scores[places, plans.moves[places, seats]]), np.sign(scores[places].max(1))
    )
