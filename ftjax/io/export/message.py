"""A CCSDS message as a tree of blocks, written as key-value notation (KVN) or as XML."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import numpy as np

from ftjax.io.ndm import STATE_UNITS

_ASCII = str.maketrans({"×": "x", "°": " deg"}) | dict.fromkeys([*range(32), 127], " ")
_NUMBER = "{:z.15e}"  # the 16 digits that the standard allows


class Key(NamedTuple):
    """One line of KVN."""

    name: str
    value: str
    unit: str = ""


class States(NamedTuple):
    """The rows of an OEM's segment."""

    epochs: list[str]
    y: np.ndarray


class Block(NamedTuple):
    """An element of the XML schema. Its comments come first, as both notations ask."""

    tag: str
    content: Sequence["Key | States | Block"]
    comments: Sequence[str] = ()


def keys(unit: str = "", /, **values: Any) -> list[Key]:
    """Text, or numbers in that `unit`."""
    return [
        Key(name, value if isinstance(value, str) else _NUMBER.format(value), unit)
        for name, value in values.items()
    ]


def as_kvn(kind: str, version: str, blocks: list[Block]) -> str:
    """The message of that `kind`, "OEM" or "OPM"."""

    def lines(node: Key | States | Block) -> Iterator[str]:
        if isinstance(node, Key):
            yield f"{node.name} = {node.value}" + f" [{node.unit}]" * bool(node.unit)
        elif isinstance(node, States):
            yield from map(" ".join(["{}", *[_NUMBER] * 6]).format, node.epochs, *node.y.T.tolist())
        else:
            fenced = kind == "OEM" and node.tag == "metadata"
            yield from [""] * (node.tag != "header" and not isinstance(node.content[0], Block))
            yield from ["META_START"] * fenced
            yield from (f"COMMENT {line}" for line in _comments(node))
            for child in node.content:
                yield from lines(child)
            yield from ["META_STOP"] * fenced

    body = (line for block in blocks for line in lines(block))
    return "\n".join([f"CCSDS_{kind}_VERS = {version}", *body]) + "\n"


def as_xml(kind: str, version: str, blocks: list[Block]) -> str:
    """Like `as_kvn`, in the standard's XML schema."""

    def lines(node: Key | States | Block, indent: str) -> Iterator[str]:
        if isinstance(node, Key):
            unit = f' units="{node.unit}"' * bool(node.unit)
            yield f"{indent}<{node.name}{unit}>{escape(node.value)}</{node.name}>"
        elif isinstance(node, States):
            row = [Key("EPOCH", "{}"), *(Key(name, _NUMBER) for name in STATE_UNITS)]
            form = "\n".join(lines(Block("stateVector", row), indent))
            yield from map(form.format, node.epochs, *node.y.T.tolist())
        else:
            yield f"{indent}<{node.tag}>"
            for child in [*(Key("COMMENT", line) for line in _comments(node)), *node.content]:
                yield from lines(child, indent + "  ")
            yield f"{indent}</{node.tag}>"

    opening = f'<{kind.lower()} id="CCSDS_{kind}_VERS" version="{version}">'
    body = (line for block in blocks for line in lines(block, "  "))
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return "\n".join([declaration, opening, *body, f"</{kind.lower()}>"]) + "\n"


def _comments(block: Block) -> Iterator[str]:
    for text in block.comments:
        plain = text.translate(_ASCII).encode("ascii", "backslashreplace").decode()
        yield from textwrap.wrap(plain, 120)
