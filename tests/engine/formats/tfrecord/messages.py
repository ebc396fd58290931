"""TensorFlow's messages for the `protobuf` package, and the wire format by hand."""

import struct

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from feedline.engine.kernels.crc32c import crc32c

VARINT, FIXED64, DELIMITED, GROUP_START, GROUP_END, FIXED32 = range(6)


def _message(name, *fields, extra=""):
    declared = (f"field {{ number: {n} {field} }}" for n, field in enumerate(fields, 1))
    return f'{{ name: "{name}" {" ".join(declared)} {extra} }}'


def _map(name, field, entry, value):
    nested = _message(
        entry,
        'name: "key" type: TYPE_STRING',
        f'name: "value" type_name: "{value}"',
        extra="options { map_entry: true }",
    )
    entries = f'name: "{field}" label: LABEL_REPEATED type_name: "{entry}"'
    return _message(name, entries, extra=f"nested_type {nested}")


def _classes(*names):
    kinds = ["Bytes", "Float", "Int64"]
    messages = [
        *(
            _message(
                f"{kind}List", f'name: "value" label: LABEL_REPEATED type: TYPE_{kind.upper()}'
            )
            for kind in kinds
        ),
        _message(
            "Feature",
            *(f'name: "{k.lower()}_list" type_name: "{k}List" oneof_index: 0' for k in kinds),
            extra='oneof_decl { name: "kind" }',
        ),
        _message("FeatureList", 'name: "feature" label: LABEL_REPEATED type_name: "Feature"'),
        _map("Features", "feature", "FeatureEntry", "Feature"),
        _map("FeatureLists", "feature_list", "FeatureListEntry", "FeatureList"),
        _message("Example", 'name: "features" type_name: "Features"'),
        _message(
            "SequenceExample",
            'name: "context" type_name: "Features"',
            'name: "feature_lists" type_name: "FeatureLists"',
        ),
    ]
    text = 'name: "example.proto" syntax: "proto3"' + "".join(
        f" message_type {m}" for m in messages
    )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


Example, SequenceExample = _classes("Example", "SequenceExample")


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def fill(feature, values):
    """An empty list is given as its type, and None leaves the feature without a kind."""
    feature.SetInParent()
    if values is not None:
        kind, values = (values, []) if isinstance(values, type) else (type(values[0]), values)
        target = getattr(feature, {int: "int64", float: "float", bytes: "bytes"}[kind] + "_list")
        target.SetInParent()
        target.value.extend(values)


def example(**features):
    return sequence_example(features)


def sequence_example(context, **lists):
    message = SequenceExample()
    for name, values in context.items():
        fill(message.context.feature[name], values)
    for name, steps in lists.items():
        message.feature_lists.feature_list[name].SetInParent()
        for values in steps:
            fill(message.feature_lists.feature_list[name].feature.add(), values)
    return message.SerializeToString(deterministic=True)


def varint(value, size=1):
    """At least `size` bytes long."""
    value %= 2**64
    septets = [value >> 7 * i & 127 for i in range(max(size, -(-value.bit_length() // 7)))]
    return bytes([*(septet | 128 for septet in septets[:-1]), septets[-1]])


def delimited(number, *parts):
    payload = b"".join(parts)
    return varint(number << 3 | DELIMITED) + varint(len(payload)) + payload


def checked(data):
    checksum = crc32c(data)
    return data + struct.pack("<I", ((checksum >> 15 | checksum << 17) + 0xA282EAD8) % 2**32)


def frame(record):
    return checked(struct.pack("<Q", len(record))) + checked(record)


def unframe(data):
    records = []
    while data:
        records.append(data[12 : 12 + int.from_bytes(data[:8], "little")])
        assert data.startswith(frame(records[-1]))
        data = data[len(records[-1]) + 16 :]
    return records
