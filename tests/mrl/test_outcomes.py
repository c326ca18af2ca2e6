"""The enumerated outcomes of a call are those that NumPy's own generator gives."""

import collections

import numpy as np
import pytest
import scipy.stats

from mrl.rules import dice, inspection, outcomes


def shuffled(items, rng, **options):
    rng.shuffle(items, **options)
    return items


def until_a_two(rng):
    deck = shuffled([0, 1, 2, 3, 0, 1], rng)
    return deck[: deck.index(2)][:2]


DRAWS = {
    "integers": lambda rng: rng.integers(1, 4, size=2).sum(),
    "bounds for each": lambda rng: rng.integers([0, 5], [1, 7], endpoint=True),
    "one draw decides the next": lambda rng: rng.integers(rng.integers(1, 4)),
    "choice": lambda rng: rng.choice(["a", "b", "b"]),
    "weighted": lambda rng: rng.choice(4, 2, p=[0.5, 0, 0.2, 0.3]),
    "weighted without replacement": lambda rng: rng.choice(3, 2, False, [0.6, 0.3, 0.1]),
    "rows": lambda rng: rng.choice([(0, 1), (2, 3), (4, 5)]),
    "columns": lambda rng: rng.choice(np.arange(6).reshape(2, 3), 2, False, axis=1),
    "permutation": lambda rng: rng.permutation([0, 0, 1, 2]),
    "top of a long deck": lambda rng: tuple(rng.permutation(12)[:2].tolist()),
    "bottom of a long deck": lambda rng: shuffled(list(range(30)), rng).pop() % 13,
    "hands": lambda rng: [frozenset(x.tolist()) for x in rng.permutation(6).reshape(3, 2)[:2]],
    "cards as indices": lambda rng: np.eye(6)[rng.permutation(6)[:2]].sum(0),
    "shuffled array": lambda rng: shuffled(np.arange(6).reshape(2, 3), rng, axis=1),
    "search in a deck": until_a_two,
    "none": lambda rng: 7,
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_the_probabilities_are_numpys(draw):
    listed = outcomes.of(draw, dice.Dice(), 1000)
    expected = {inspection.hashable(result): probability for probability, result in listed}
    assert len(expected) == len(listed) and sum(expected.values()) == pytest.approx(1, abs=1e-12)
    rng = np.random.default_rng(0)
    counts = collections.Counter(inspection.hashable(draw(rng)) for _ in range(3000))
    assert counts.keys() == expected.keys()
    if len(counts) > 1:
        test = scipy.stats.chisquare([*counts.values()], [3000 * expected[x] for x in counts])
        assert test.pvalue > 1e-3


def test_one_rare_place_of_a_deck_is_not_missed():
    listed = outcomes.of(lambda rng: int(rng.permutation(500)[321]) == 7, dice.Dice(), 1000)
    assert {result: p for p, result in listed} == pytest.approx({True: 0.002, False: 0.998})


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda rng: rng.random() < 0.5, "rng.random"),
        (lambda rng: rng.normal(), "rng.normal"),
        (lambda rng: rng.permutation(52).tolist(), "more than 1,000"),
        (lambda rng: rng.integers(2**60), "more than 1,000"),
        (lambda rng: rng.choice(10**12), "more than 1,000"),
        (lambda rng: len(list(iter(lambda: rng.integers(2), 0))), "more than 1,000"),
        (lambda rng: np.random.default_rng(rng).integers(2), "cannot be enumerated"),
    ],
)
def test_other_chance_is_recognised(draw, cause):
    with pytest.raises(outcomes.UnlistedError, match=cause):
        outcomes.of(draw, dice.Dice(), 1000)
