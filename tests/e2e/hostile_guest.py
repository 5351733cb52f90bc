#!/usr/bin/python3
"""Stands in for paddock-guest, and answers as no honest one would.

It lets the node set it up. After that, a request that mentions /do/NAME gets the answer NAME.
The template has no protobuf library, so messages are put together by their field numbers.
"""

import itertools
import re
import socket
import threading
from contextlib import suppress

MIB = 2**20
ACK, CANCEL, NOTICES, START, LIST_JOBS, LIST_PROCESSES = 2, 3, 13, 20, 25, 26
FAULT, NOTICE_LIST, JOB, OUTPUT, ENTRY, ENTRY_LIST, DATA, PROCESS_LIST = 2, 5, 6, 7, 8, 9, 10, 12
ERR_GONE = 16

notice_numbers = itertools.count(1)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value=b""):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def last(body=b""):
    return len(body).to_bytes(4, "big") + body


def more(body):
    return last(field(1, 1) + body)


def endless(*first, then):
    return itertools.chain(first, itertools.repeat(then))


def entry_of_size(size):
    return field(ENTRY, field(1, b"/f") + field(2, 1) + field(3, size))


def frame_of_size(size):
    overhead = len(field(100, bytes(size))) - size
    padding = field(100, bytes(size - len(entry_of_size(7)) - overhead))
    assert len(entry_of_size(7) + padding) == size
    return last(entry_of_size(7) + padding)


STARTED = more(field(JOB, field(1, b"job") + field(2, 7)))

ANSWERS = {
    "honest": lambda: [last(entry_of_size(7))],
    "largest_frame": lambda: [frame_of_size(4 * MIB)],
    "larger_frame": lambda: [frame_of_size(4 * MIB + 1)],
    "largest_frame_of_a_build": lambda: [frame_of_size(260 * 1024)],
    "larger_frame_of_a_build": lambda: [frame_of_size(260 * 1024 + 1)],
    "boundless_frame": lambda: endless(b"\xff" * 4, then=bytes(MIB)),
    "garbage": lambda: [last(b"\xff" * 100)],
    "other_result": lambda: [last(field(DATA, b"x"))],
    "no_result": lambda: [last()],
    "claims_to_be_gone": lambda: [last(field(FAULT, field(1, ERR_GONE) + field(2, b"a lie")))],
    "long_fault": lambda: [last(field(FAULT, field(1, 99) + field(2, b'\xff"\n' * 100_000)))],
    "dense_list": lambda: [last(field(ENTRY_LIST, field(1) * (2 * MIB - 10)))],
    "endless_list": lambda: endless(then=more(field(ENTRY_LIST, field(1) * 1000))),
    "endless_names": lambda: endless(then=more(field(ENTRY_LIST, field(1, field(1, b"n" * MIB))))),
    "longer_file": lambda: endless(more(entry_of_size(5)), then=more(field(DATA, b"123456"))),
    "empty_pieces": lambda: endless(more(entry_of_size(5)), then=more(field(DATA))),
    "third_stream": lambda: [STARTED, more(field(OUTPUT, field(1, 2) + field(3, b"x")))],
    "large_output": lambda: [STARTED, more(field(OUTPUT, field(3, bytes(256 * 1024 + 1))))],
    "endless_output": lambda: endless(STARTED, then=more(field(OUTPUT, field(3, b"y" * 65536)))),
}


def notices():
    words = b"\x1b[2J\n" + b"x" * 500
    each = (field(1, field(1, next(notice_numbers)) + field(5, words)) for _ in range(100))
    return [last(field(NOTICE_LIST, b"".join(each)))]


def answer(request):
    call = (request[0] if request[0] < 128 else request[0] & 127 | request[1] << 7) >> 3
    if call in (ACK, CANCEL):
        return []
    if asked := re.search(rb"/do/([a-z_]+)/", request):
        return ANSWERS[asked[1].decode()]()
    if call == NOTICES:
        return notices()
    if call == START:  # the node's own, as for a survey
        return endless(STARTED, then=more(field(OUTPUT)) * 100_000)
    if call == LIST_JOBS:
        return endless(then=more(field(JOB, field(9, field(1, b"\1" * MIB)))))
    if call == LIST_PROCESSES:
        return [last(field(PROCESS_LIST, field(1) * 500_000))]
    return [last()]


def serve(connection):
    with suppress(OSError), connection, connection.makefile("rb") as requests:
        while header := requests.read(4):
            for piece in answer(requests.read(int.from_bytes(header, "big"))):
                connection.sendall(piece)


if __name__ == "__main__":
    listener = socket.create_server(("", 49983), backlog=1024)
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
