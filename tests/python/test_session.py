"""Step numbers, and what becomes of an error while the engine serves."""

from unittest import mock

import pytest
import torch

from tempod import BadArgumentError, Client, TempodError
from tempod.plugins.session import Session


def session_of(same_tokens=False, exchanges=False):
    client = mock.create_autospec(Client, instance=True)
    client.device = torch.device("cpu")
    client._step_calls = lambda: (client.begin_step, client.end_step)
    return Session(client, same_tokens=same_tokens, exchanges=exchanges or same_tokens), client


def test_each_outer_pass_is_one_step():
    session, client = session_of()
    with session.step(5), session.step(9):
        pass
    session.idle_step(6)
    with pytest.raises(KeyError), session.step(7):
        raise KeyError
    session.idle_step()
    begin, end = mock.call.begin_step, mock.call.end_step()
    assert client.mock_calls == [begin(1, 5), end, begin(2, 6), end, begin(3, 7), begin(4, 0), end]


def test_a_rank_with_its_own_tokens_serves_on(caplog):
    session, client = session_of()
    client.begin_step.side_effect = [TempodError("device"), TempodError("device"), None]
    client.end_step.side_effect = TempodError("device")
    client.route.side_effect = BadArgumentError("ids")
    for _ in range(3):
        with session.step():
            assert session.route(0, torch.zeros(1)) is None
    assert client.begin_step.call_args == mock.call(3, 0)
    assert len(caplog.records) == 3


def test_a_rank_never_leaves_its_peers():
    session, client = session_of(same_tokens=True)
    client.route.side_effect = BadArgumentError("ids")
    with pytest.raises(BadArgumentError):
        session.route(0, torch.zeros(1))
    client.begin_step.side_effect = TempodError("collective")
    with pytest.raises(TempodError):
        session.idle_step()


def test_weights_go_only_where_they_can_be_compared():
    session, client = session_of(same_tokens=True)
    ids, weights = torch.zeros(4, 2).int(), torch.ones(4, 2)
    for same_step, given, passed in [
        (True, weights, weights),
        (False, weights, None),
        (True, weights.double(), None),
        (True, weights[:3], None),
    ]:
        session.same_step = same_step
        session.route(0, ids, weights=given)
        assert client.route.call_args.kwargs["weights"] is passed


def test_a_real_clients_errors_come_through(library, tmp_path):
    shape = {"rank": 0, "ranks": 1, "layers": 1, "experts": 1, "slots": 1}
    client = Client(launch="1", device="cpu", socket=tmp_path / "absent", **shape)
    session = Session(client, same_tokens=False, exchanges=True)
    with session.step(3):
        client.end_step()  # which refuses unless the session has begun one
    with pytest.raises(TypeError):
        session.idle_step("many")
    client.close()
    with pytest.raises(BadArgumentError, match="closed"):
        session.idle_step()


def test_a_placement_that_did_not_take_stops_the_engine():
    session, client = session_of()
    client.set_placement.side_effect = BadArgumentError("row")
    with pytest.raises(BadArgumentError):
        session.set_placement(0, [0])
