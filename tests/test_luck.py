import pytest

from tests.luck import LEAD, for_most_seeds


@pytest.mark.parametrize(("unlucky", "runs"), [((), 1), ((0,), 3), ((0, 2, 3), 7)])
def test_seeds_are_tried_until_most_have_passed(unlucky, runs):
    tried = []

    @for_most_seeds
    def check(seed):
        tried.append(seed)
        assert seed not in unlucky

    check()
    assert tried == list(range(runs))


def test_a_few_lucky_seeds_do_not_save_a_test():
    @for_most_seeds
    def check(seed):
        assert seed in (1, 5)

    with pytest.raises(AssertionError, match=f"for {LEAD + 2} of the seeds 0 to {LEAD + 3}"):
        check()


def test_a_crash_gets_no_second_seed():
    with pytest.raises(ZeroDivisionError):
        for_most_seeds(lambda seed: 1 / seed)()
