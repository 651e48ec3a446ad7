"""In the guest: `peer.py ADDRESS PORT COUNT SIZE` has UDP flows echoed, each from its own port."""

import socket
import sys

FIRST_PORT = 20000
TRIES = 60  # the first may be lost while the neighbour is resolved


def echoed(address, port, source_port, size, tries):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                       socket.SOCK_DGRAM) as flow:
        flow.bind(("", source_port))
        flow.settimeout(60 / tries)
        payload = (source_port.to_bytes(2, "big") * size)[:size]
        for _ in range(tries):
            flow.sendto(payload, (address, port))
            try:
                return flow.recv(size + 1) == payload
            except TimeoutError:
                continue
    return False


def main(address, port, count, size):
    return not all(echoed(address, int(port), FIRST_PORT + flow, int(size),
                          TRIES if count == "1" else 1) for flow in range(int(count)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
