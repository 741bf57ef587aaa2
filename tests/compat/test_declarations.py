"""Today's tempod.proto and tempod.h hold all that the first release's did."""

import ctypes
import re

import abi
from api import compiled
from programs import ROOT, output_of
from support import LIBRARY, V1


def declarations(scope, path=""):
    for enum in scope.enum_type:
        yield from ((path, enum.name, value.name, value.number) for value in enum.value)
    for service in getattr(scope, "service", []):
        yield from ((scope.package, service.name, str(method)) for method in service.method)
    for field in getattr(scope, "field", []):
        oneof = field.HasField("oneof_index") and scope.oneof_decl[field.oneof_index].name
        yield path, field.name, field.number, field.label, field.type, field.type_name, oneof
    for message in getattr(scope, "message_type", None) or getattr(scope, "nested_type", []):
        yield from declarations(message, f"{path}.{message.name}")


def test_every_call_field_and_value_of_the_api_stays():
    first = set(declarations(compiled(V1)))
    assert len(first) > 150
    assert first - set(declarations(compiled(ROOT / "proto"))) == set()


def test_the_header_keeps_its_constants_layouts_and_prototypes():
    facts = [f"{name} == {value}" for name, value in abi.CONSTANTS.items()]
    for struct in (abi.Collectives, abi.Config, abi.Batch, abi.Stats):
        name = struct.__name__
        for field, kind in struct._fields_:
            facts.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            facts.append(f"sizeof((({name}*)0)->{field}) == {ctypes.sizeof(kind)}")
    for field, kind in abi.CALLBACKS.items():
        facts.append(f"_Generic(((tempod_collectives*)0)->{field}, {kind}: 1, default: 0)")
    checks = "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    source = f"#include <tempod.h>\n{abi.PROTOTYPES}{checks}"
    include = ROOT / "client/include"
    output_of("cc", "-fsyntax-only", "-I", include, "-xc", "-", input=source)


def test_the_library_keeps_its_name_and_symbols():
    table = output_of("readelf", "--dynamic", "--dyn-syms", "--wide", LIBRARY)
    assert "soname: [libtempod.so.1]" in table
    exported = set(re.findall(r"(\w+)@@?TEMPOD_1\b", table))
    assert exported >= set(re.findall(r"(\w+)\(", abi.PROTOTYPES))
