from hypothesis import given
from hypothesis import strategies as st

from rltui.live.pacing import Pacing


@given(st.floats(0, 100), st.booleans(), st.booleans(), st.booleans())
def test_a_poll_never_spins_and_a_change_shows_within_seconds(cost, thorough, live, remote):
    wait = Pacing().until_next_poll(cost, thorough=thorough, live=live, remote=remote)
    assert 0 < wait.at_least <= min(wait.at_most, 2)


def test_a_costly_poll_is_followed_by_a_longer_wait():
    cheap, costly = (Pacing().until_next_poll(c, thorough=False, live=True, remote=False) for c in (0, 0.02))
    assert (cheap.at_most, costly.at_least) == (0.25, 1.6)
    assert [Pacing().until_next_thorough_poll(cost) for cost in (0, 0.1)] == [2, 40]


def test_remote_storage_is_polled_less_often():
    assert Pacing().until_next_poll(0, thorough=False, live=True, remote=True).at_most == 5
