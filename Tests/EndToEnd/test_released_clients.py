"""The released Python and JavaScript clients, on this relay and with these clients.

compat.py has the pairings that need the released program as well.
"""

import pytest
from versions import UNBUILT_KINDS, UNBUILT_PAIRS, MixedSite, check_keeping, check_lobby, check_pair


@pytest.fixture
def site(here, released, tally):
    return MixedSite(here, released, tally)


@pytest.mark.parametrize("inviter, guest", UNBUILT_PAIRS)
def test_a_pair_keeps_a_private_session_through_a_restart(site, inviter, guest):
    check_pair(site, "new", inviter, guest)


def test_all_share_a_lobby_through_a_restart(site):
    check_lobby(site, "new", UNBUILT_KINDS)


def test_a_box_keeps_the_messages_of_released_clients_through_a_restart(site):
    check_keeping(site, UNBUILT_KINDS)
