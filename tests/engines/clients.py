"""The client that a plugin has opened in this process, and what it says of same-step dispatch."""

import functools
import gc

import torch.distributed as dist

from tempod import Client


@functools.cache
def the_client():
    [client] = [each for each in gc.get_objects() if type(each) is Client]
    return client


def same_step_state():
    return the_client().stats().same_step


def searching():
    """Only the first rank hears how many layers were searched."""
    stats = the_client().stats()
    return stats.same_step == "passed" and (dist.get_rank() > 0 or stats.layers_searched > 0)


def not_searching():
    return the_client().stats().layers_searched == 0


def note_weights():
    """A list that each later route adds its weights to."""
    noted, route = [], Client.route

    def noting(client, *args, weights, **kwargs):
        noted.append(weights)
        return route(client, *args, weights=weights, **kwargs)

    Client.route = noting
    return noted
