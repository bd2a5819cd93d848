"""Reads a capture with scapy and pymctp, and prints its messages as JSON.

Arguments: FILE
"""

import json
import sys

from pymctp.layers.mctp.transport import TransportHdrPacket
from scapy.utils import rdpcap

TRANSPORT_HEADER = 4
SENT_BY_US = 4


def main() -> None:
    partial: dict[tuple[int, ...], tuple[bytes, list[str]]] = {}
    messages = []
    for number, record in enumerate(rdpcap(sys.argv[1]), 1):
        packet = record[TransportHdrPacket]
        flow = (record.src[0], packet.src, packet.dst, packet.to, packet.tag)
        start = (b"", [layer.__name__ for layer in packet.layers()])
        earlier, layers = start if packet.som else partial.pop(flow)
        whole = earlier + packet.original[TRANSPORT_HEADER:]
        if not packet.eom:
            partial[flow] = (whole, layers)
            continue
        messages.append(
            {
                "packet": number,
                "sent": record.pkttype == SENT_BY_US,
                "address": record.src[0],
                "source": packet.src,
                "destination": packet.dst,
                "hex": whole.hex(),
                "layers": layers,
            }
        )
    print(json.dumps(messages))


if __name__ == "__main__":
    main()
