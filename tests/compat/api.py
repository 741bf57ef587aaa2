"""The first release's gRPC API."""

import subprocess
from types import SimpleNamespace

from google.protobuf import descriptor_pb2, message_factory
from support import V1


def compiled(folder):
    arguments = ["protoc", "-I", folder, "--descriptor_set_out=/dev/stdout", "tempod.proto"]
    return descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(arguments)).file[0]


_classes = message_factory.GetMessages([compiled(V1)])
pb = SimpleNamespace(**{name.removeprefix("tempod.v1."): kind for name, kind in _classes.items()})


def fields_of(message):
    return {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
