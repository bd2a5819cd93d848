"""Checks every device's signed measurements, fetched over Redfish with a nonce of this program's own.

It shares no code with Sideband: the messages follow DSP0274 1.2, and the mathematics is `cryptography`'s.
It prints a verdict for each device.

Arguments: URL USER PASSWORD CERTIFICATE ROOT
"""

import base64
import hashlib
import io
import json
import secrets
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import requests
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

Json = dict[str, Any]

GET_VERSION, VERSION = 0x84, 0x04
GET_CAPABILITIES, CAPABILITIES = 0xE1, 0x61
NEGOTIATE_ALGORITHMS, ALGORITHMS = 0xE3, 0x63
GET_MEASUREMENTS, MEASUREMENTS = 0xE0, 0x60
ECDSA_P384, SHA_384 = 1 << 7, 1 << 1
SUITE = ["1.2", "TPM_ALG_ECDSA_ECC_NIST_P384", "TPM_ALG_SHA_384"]
SIGNATURE_BYTES = 96
SIGNING_PREFIX = b"dmtf-spdm-v1.2.*" * 4 + b"responder-measurements signing".rjust(36, b"\0")
RAW_BIT_STREAM = 0x80


class Rejected(Exception):
    """The evidence does not hold."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Rejected(otherwise)


@dataclass(frozen=True)
class Block:
    raw: bool
    value: bytes


class Transcript(io.BytesIO):
    def take(self, count: int) -> bytes:
        taken = self.read(count)
        require(len(taken) == count, "the transcript is cut short")
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def message(self, code: int) -> int:
        """Reads a header, and returns its first parameter."""
        _, found, parameter, _ = self.take(4)
        require(found == code, f"message {found:#x} stands where {code:#x} belongs")
        return parameter

    def is_spent(self) -> bool:
        return self.tell() == len(self.getvalue())


def read_negotiation(transcript: Transcript) -> None:
    transcript.message(GET_VERSION)
    transcript.message(VERSION)
    transcript.take(1)
    transcript.take(2 * transcript.number(1))
    for code in GET_CAPABILITIES, CAPABILITIES:
        transcript.message(code)
        transcript.take(16)
    transcript.message(NEGOTIATE_ALGORITHMS)
    transcript.take(transcript.number(2) - 6)
    transcript.message(ALGORITHMS)
    selected = Transcript(transcript.take(transcript.number(2) - 6))
    selected.take(6)
    suite = selected.number(4), selected.number(4)
    require(suite == (ECDSA_P384, SHA_384), "the device chose other algorithms than Redfish names")


def read_measurements(signed: bytes) -> tuple[bytes | None, dict[int, Block]]:
    """The nonce of the last request, and the blocks of all the responses."""
    transcript, nonce, blocks = Transcript(signed), None, {}
    read_negotiation(transcript)
    while not transcript.is_spent():
        wants_signature = transcript.message(GET_MEASUREMENTS) & 1
        nonce = transcript.take(33)[:32] if wants_signature else None
        transcript.message(MEASUREMENTS)
        count = transcript.number(1)
        record = Transcript(transcript.take(transcript.number(3)))
        for _ in range(count):
            index, _, _, _, kind = record.take(5)
            blocks[index] = Block(bool(kind & RAW_BIT_STREAM), record.take(record.number(2)))
        transcript.take(32)
        transcript.take(transcript.number(2))
    return nonce, blocks


def trusted_key(chain_pem: str, root: x509.Certificate) -> ec.EllipticCurvePublicKey:
    chain = x509.load_pem_x509_certificates(chain_pem.encode())
    for subject, issuer in pairwise([*chain, root]):
        is_authority = issuer.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
        require(is_authority, "an issuer is no authority")
        is_valid = subject.not_valid_before_utc <= datetime.now(UTC) <= subject.not_valid_after_utc
        require(is_valid, "a certificate is out of date")
        try:
            subject.verify_directly_issued_by(issuer)
        except (InvalidSignature, ValueError):
            raise Rejected("the chain does not lead to the root") from None
    key = chain[0].public_key()
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise Rejected("the device's key is not for ECDSA")
    return key


def verify(evidence: bytes, key: ec.EllipticCurvePublicKey, nonce: bytes) -> dict[int, Block]:
    signed, signature = evidence[:-SIGNATURE_BYTES], evidence[-SIGNATURE_BYTES:]
    r, s = signature[: SIGNATURE_BYTES // 2], signature[SIGNATURE_BYTES // 2 :]
    try:
        key.verify(
            encode_dss_signature(int.from_bytes(r, "big"), int.from_bytes(s, "big")),
            SIGNING_PREFIX + hashlib.sha384(signed).digest(),
            ec.ECDSA(hashes.SHA384()),
        )
    except InvalidSignature:
        raise Rejected("the signature is wrong") from None
    signed_nonce, blocks = read_measurements(signed)
    require(signed_nonce == nonce, "the nonce is not ours")
    return blocks


class Verifier:
    def __init__(self, url: str, user: str, password: str, certificate: str, root: str) -> None:
        self.url = url
        self.root = x509.load_pem_x509_certificate(Path(root).read_bytes())
        self.session = requests.Session()
        self.session.auth, self.session.verify, self.session.trust_env = (user, password), certificate, False

    def fetch(self, path: str, post: Json | None = None) -> Json:
        response = self.session.request("POST" if post else "GET", self.url + path, json=post, timeout=60)
        while response.status_code == requests.codes.accepted:
            time.sleep(0.2)
            response = self.session.get(self.url + response.headers["Location"], timeout=60)
        response.raise_for_status()
        return dict(response.json())

    def measure(self, action: Json, parameters: Json) -> tuple[Json, dict[int, Block]]:
        nonce = secrets.token_bytes(32)
        answer = self.fetch(action["target"], {"Nonce": nonce.hex(), **parameters})
        suite = [answer[name] for name in ("Version", "SigningAlgorithm", "HashingAlgorithm")]
        require(suite == SUITE, f"this verifier does not know {suite}")
        key = trusted_key(self.fetch(answer["Certificate"]["@odata.id"])["CertificateString"], self.root)
        return answer, verify(base64.b64decode(answer["SignedMeasurements"], validate=True), key, nonce)

    def check(self, device: Json) -> None:
        signed = device["Actions"]["#ComponentIntegrity.SPDMGetSignedMeasurements"]
        _, blocks = self.measure(signed, {})
        digests = {index: block.value for index, block in blocks.items() if not block.raw}
        require(len(digests) >= 2, "there are too few digests to compare")
        require(values(device["SPDM"]["MeasurementSet"]) == digests, "MeasurementSet is not what was signed")

        some = [max(blocks), min(blocks)]
        _, chosen = self.measure(signed, {"MeasurementIndices": some})
        require(chosen == {index: blocks[index] for index in some}, "other indices were signed")

        answer, streams = self.measure(device["Actions"]["Oem"]["#OCPGPUMgmtWG.SPDMGetRawBitStream"], {})
        listed = values(answer)
        require(listed == {index: it.value for index, it in streams.items()}, "the streams were not signed")
        hashed = {index: hashlib.sha384(listed[index]).digest() for index in digests}
        require(hashed == digests, "the streams do not hash to the digests")

    def verdict(self, device: Json) -> str:
        try:
            self.check(device)
        except Rejected as rejection:
            return str(rejection)
        return "verified"


def values(holder: Json) -> dict[int, bytes]:
    given = (it for it in holder["Measurements"] if "Measurement" in it)
    return {it["MeasurementIndex"]: base64.b64decode(it["Measurement"]) for it in given}


def main() -> None:
    verifier = Verifier(*sys.argv[1:])
    members = verifier.fetch("/redfish/v1/ComponentIntegrity")["Members"]
    devices = (verifier.fetch(member["@odata.id"]) for member in members)
    print(json.dumps({device["Id"]: verifier.verdict(device) for device in devices}))


if __name__ == "__main__":
    main()
