"""The system calls that a sandboxed command may not make.

A read-only folder does not stop a connection to a socket in it, so local sockets are refused.
"""

import errno
import os
import socket
import struct
from functools import cache

# The processor's audit number, then its numbers for socket, socketpair and the three keyring calls.
_MACHINES = {
    "x86_64": (0xC000003E, 41, 53, 248, 249, 250),
    "aarch64": (0xC00000B7, 198, 199, 217, 218, 219),
}
_IO_URING_SETUP = 425
_X32 = 0x40000000  # two other ways to make the same calls
_LOAD = 0x20
_AND = 0x54
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_NUMBER = 0
_MACHINE = 4
_FIRST = 16
_SECOND = 24  # offsets in the kernel's seccomp_data


@cache
def program() -> bytes:
    """A classic BPF filter; empty for a processor that is not known."""
    if not (numbers := _MACHINES.get(os.uname().machine)):
        return b""
    machine, make, make_pair, *keyring = numbers
    # (label, operation, value, where to go if true, if false); "" is the next line.
    lines = [
        ("", _LOAD, _MACHINE, "", ""),
        ("", _IF_EQUAL, machine, "", "refuse"),
        ("", _LOAD, _NUMBER, "", ""),
        ("", _IF_AT_LEAST, _X32, "refuse", ""),
        *(("", _IF_EQUAL, call, "refuse", "") for call in (_IO_URING_SETUP, *keyring)),
        ("", _IF_EQUAL, make_pair, "pair", ""),
        ("", _IF_EQUAL, make, "", "allow"),
        ("", _LOAD, _FIRST, "", ""),
        ("", _IF_EQUAL, socket.AF_INET, "allow", ""),
        ("", _IF_EQUAL, socket.AF_INET6, "allow", ""),
        ("", _IF_EQUAL, 16, "allow", "refuse"),  # netlink, by which programs list interfaces
        ("pair", _LOAD, _SECOND, "", ""),  # a datagram pair could still send elsewhere
        ("", _AND, 0xF, "", ""),
        ("", _IF_EQUAL, socket.SOCK_SEQPACKET, "allow", ""),
        ("", _IF_EQUAL, socket.SOCK_STREAM, "allow", "refuse"),
        ("allow", _RETURN, 0x7FFF0000, "", ""),
        ("refuse", _RETURN, 0x00050000 | errno.EPERM, "", ""),
    ]
    places = {line[0]: at for at, line in enumerate(lines)}
    return b"".join(
        struct.pack("HBBI", operation, *(places[to] - at - 1 if to else 0 for to in jumps), value)
        for at, (_, operation, value, *jumps) in enumerate(lines)
    )
