"""Random edits to bytes, and to the nested lists and dicts of a header or footer."""

import copy

NUMBERS = [0, 1, 2, 3, 4, 7, 8, 255, 2**16, 2**31, 2**32 - 1]
VALUES = [*NUMBERS, -1, -2, 2**32, 2**63 - 1, 2**64 - 1, None, True, 1.5, b"", {}, [], [0], [-1]]
VALUES += ["zlib", "bool", "string", "bytes", "int64", "uint8", [-1, -1], [2**32 - 1] * 3 + [0]]
VALUES += ["object", "datetime64[ms]", "timedelta64", False]


def edited(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, other = (chance.randrange(len(data) + 1) // 4 * 4 for _ in range(2))
        match chance.randrange(6):
            case 0 if data:
                data[chance.randrange(len(data))] = chance.randrange(256)
            case 1:
                data[at : at + chance.randrange(9)] = chance.randbytes(chance.randrange(9))
            case 2 | 3:
                data[at : at + 4], data[other : other + 4] = (
                    data[other : other + 4],
                    data[at : at + 4],
                )
            case _:
                data[at : at + 4] = chance.choice(NUMBERS).to_bytes(4, "little")
    return bytes(data)


def edit_tree(tree, chance):
    for _ in range(chance.choice([1, 1, 2])):
        entry, key = chance.choice(list(_places(tree)))
        if chance.random() < 0.1:
            del entry[key]
        elif type(entry[key]) is int and 0 < entry[key] < 2**32 and chance.random() < 0.5:
            entry[key] += chance.choice([-1, 1])
        else:
            entry[key] = copy.deepcopy(chance.choice(VALUES))


def _places(entry):
    for key in entry if isinstance(entry, dict) else range(len(entry)):
        yield entry, key
        if isinstance(entry[key], dict | list):
            yield from _places(entry[key])
