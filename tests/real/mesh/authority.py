"""SPIFFE certificates that pinhold did not make."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

KEYS: dict[str, Callable[[], Any]] = {
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ES384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
}


def der(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(Encoding.DER)


def private(key: Any, encoding: Any) -> bytes:
    return key.private_bytes(encoding, PrivateFormat.PKCS8, NoEncryption())


class Authority:
    def __init__(self, domain: str = "example.org", start: dt.datetime | None = None) -> None:
        self.start = start or dt.datetime.now(dt.UTC) - dt.timedelta(minutes=1)
        self.key = KEYS["ES256"]()
        self.leaf_powers: set[str] = set()  # What no leaf should have.
        self.name = x509.Name.from_rfc4514_string("O=test authority")
        self.certificate = self.certify(f"spiffe://{domain}", self.key, is_authority=True)

    def certify(self, id: str, key: Any, is_authority: bool = False) -> x509.Certificate:
        powers = {"cA", "keyCertSign"} if is_authority else self.leaf_powers
        names = [x509.UniformResourceIdentifier(id), x509.DNSName("localhost")]
        usage = [not is_authority, *[False] * 4, "keyCertSign" in powers, "cRLSign" in powers]
        return (
            x509.CertificateBuilder()
            .issuer_name(self.name)
            .subject_name(self.name if is_authority else x509.Name.from_rfc4514_string("O=test"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(self.start)
            .not_valid_after(self.start + dt.timedelta(days=1))
            .add_extension(x509.BasicConstraints("cA" in powers, None), critical=True)
            .add_extension(x509.KeyUsage(*usage, *[False] * 2), critical=True)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(self.key, hashes.SHA256())
        )

    def issue(self, id: str, algorithm: str = "ES256") -> tuple[Any, x509.Certificate]:
        key = KEYS[algorithm]()
        return key, self.certify(id, key)

    def pem(self) -> bytes:
        return self.certificate.public_bytes(Encoding.PEM)

    def write(self, id: str, folder: Path, algorithm: str = "ES256") -> None:
        key, certificate = self.issue(id, algorithm)
        folder.mkdir(exist_ok=True)
        (folder / "svid_key.pem").write_bytes(private(key, Encoding.PEM))
        (folder / "svid.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
        (folder / "svid_bundle.pem").write_bytes(self.pem())
