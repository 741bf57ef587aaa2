"""A real tempod in a folder of its own, seen through the first release's API."""

import json

import grpc
from api import pb
from local_daemon import LocalDaemon
from programs import BUILD, output_of
from support import PATIENCE_S

# The long lease keeps a table in place on a busy machine.
SETTINGS = 'version = 1\nlog_level = "warning"\nrefresh_ms = 20\nlease_ms = 60000\n'


def tempoctl(*arguments):
    return json.loads(output_of(BUILD / "bin/tempoctl", *arguments, "--json"))


class Daemon(LocalDaemon):
    def __init__(self, folder):
        super().__init__(BUILD / "bin", folder / "tempod.sock")
        self.config, self.channel = folder / "tempod.toml", None
        self.config.write_text(SETTINGS)

    def start(self, program=BUILD / "bin/tempod"):
        super().start("--config", self.config, command=[program])
        # A shared subchannel would still be backing off from the tempod before.
        options = [("grpc.use_local_subchannel_pool", 1)]
        self.channel = grpc.insecure_channel(f"unix:{self.socket}", options)

    def stop(self):
        self.channel.close()
        self.channel = None
        super().stop()

    def call(self, method, request, reply, streams=False):
        kind = self.channel.unary_stream if streams else self.channel.unary_unary
        call = kind(f"/tempod.v1.Control/{method}", response_deserializer=reply.FromString)
        return call(request.SerializeToString(), timeout=PATIENCE_S)

    def status(self):
        return self.call("GetStatus", pb.StatusRequest(with_counts=True), pb.Status)

    def group(self, name="frozen"):
        groups = (group for group in self.status().groups if group.name == name)
        return next(groups, pb.GroupStatus())

    def snapshot(self):
        return self.call("GetSnapshot", pb.GroupRequest(), pb.Snapshot)

    def experiment(self, **request):
        return self.call("Experiment", pb.ExperimentRequest(**request), pb.Spell, streams=True)
