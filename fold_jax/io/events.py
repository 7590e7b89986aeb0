"""The figures that training logs for TensorBoard."""

import collections
import struct
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event

from fold_jax.errors import FoldJaxError

_HEAD = struct.Struct("<QI")  # a record's length, and a checksum of that
_TAIL = 4  # the record's own checksum


def _records(data: bytes) -> Iterator[bytes]:
    """Without a last one that is cut short: its run may still be writing."""
    start = _HEAD.size
    while start <= len(data) and (stop := start + _HEAD.unpack_from(data, start - _HEAD.size)[0]) <= len(data):
        yield data[start:stop]
        start = stop + _TAIL + _HEAD.size


def read_scalars(folder: Path) -> dict[str, dict[int, float]]:
    """Each tag's figure by step. Where a resumed run logged a step again, the later figure counts."""
    scalars: dict[str, dict[int, float]] = collections.defaultdict(dict)
    for path in sorted(folder.glob("events.out.tfevents.*")):  # their names go on with the time
        try:
            for event in map(Event.FromString, _records(path.read_bytes())):
                for value in event.summary.value:
                    scalars[value.tag][event.step] = value.simple_value
        except DecodeError as error:
            raise FoldJaxError(f"{path}: damaged") from error
    return dict(scalars)
