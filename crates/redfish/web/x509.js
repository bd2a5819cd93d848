// The names and dates in a PEM chain, to show. Redfish gives them for the leaf alone. The BMC does the verifying.

const ATTRIBUTES = { 3: "CN", 5: "SN", 6: "C", 7: "L", 8: "ST", 10: "O", 11: "OU" };
const EXPLICIT_VERSION = 0xa0;
const UTC_TIME = 0x17;

/** The DER values that lie side by side in `bytes`. */
function values(bytes) {
  const found = [];
  for (let at = 0; at < bytes.length;) {
    const [tag, first] = bytes.subarray(at, (at += 2));
    const length =
      first < 0x80
        ? first
        : bytes.subarray(at, (at += first - 0x80)).reduce((sum, byte) => sum * 256 + byte, 0);
    found.push({ tag, bytes: bytes.subarray(at, (at += length)) });
  }
  return found;
}

const inside = (value) => values(value.bytes);
const text = (value) => new TextDecoder().decode(value.bytes);

function name(value) {
  const pairs = inside(value).flatMap(inside).map(inside);
  const known = pairs.filter(([{ bytes }]) => bytes.length === 3 && ATTRIBUTES[bytes[2]]);
  return known.map(([{ bytes }, value]) => `${ATTRIBUTES[bytes[2]]}=${text(value)}`).join(", ");
}

function date(value) {
  const century = value.tag !== UTC_TIME ? "" : text(value) < "50" ? "20" : "19";
  return (century + text(value)).replace(/(....)(..)(..).*/, "$1-$2-$3");
}

export function chain(pem) {
  return [...pem.matchAll(/-----BEGIN CERTIFICATE-----([^-]*)/g)].map(([, base64]) => {
    try {
      const [certificate] = values(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));
      const fields = inside(inside(certificate)[0]).filter(({ tag }) => tag !== EXPLICIT_VERSION);
      const [, , issuer, validity, subject] = fields;
      const [from, until] = inside(validity).map(date);
      return { subject: name(subject), issuer: name(issuer), from, until };
    } catch {
      return { subject: "A certificate that cannot be read" };
    }
  });
}
