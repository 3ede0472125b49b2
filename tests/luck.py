"""Tests of what a search finds, which must not rest on one seed.

Another processor rounds differently, so that the same seed takes another path there.
"""

import functools
import inspect
import itertools

LEAD = 12


def for_most_seeds(test):
    """Run `test` with `seed` 0, 1, ... until it has passed more often than it has failed.

    It fails once the failures lead by `LEAD`. If two seeds in three pass, that happens once in
    8,000 times, and if one in five passes, three times in four. A sound test mostly runs once.
    Only a failed assertion gets another seed: any other error ends the test at once.
    """

    @functools.wraps(test)
    def repeated(**arguments):
        failures = 0
        for seed in itertools.count():
            try:
                test(seed=seed, **arguments)
            except AssertionError as error:
                failures += 1
                passes = seed + 1 - failures
                if failures - passes == LEAD:
                    error.add_note(f"It failed for {failures} of the seeds 0 to {seed}.")
                    raise
            else:
                if seed + 1 > 2 * failures:
                    return

    others = [each for each in inspect.signature(test).parameters.values() if each.name != "seed"]
    repeated.__signature__ = inspect.Signature(others)  # or pytest looks for a fixture `seed`
    return repeated
