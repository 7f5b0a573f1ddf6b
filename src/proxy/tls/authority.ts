import { createHash, generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';
import { isIPv4, type Socket } from 'node:net';
import type { SecureContext, TLSSocket } from 'node:tls';
import { BoundedMap } from '../../core/bounded-map.ts';
import { AUTHORITY_NAME } from '../../hooks/settings.ts';
import { bits, integer, octets, oid, sequence, TRUE, tagged, time } from './der.ts';
import { tls } from './trust.ts';

const DAY_MS = 86_400_000;
const ECDSA_SHA256 = sequence(oid('2a8648ce3d040302'));
const OID = {
  commonName: '550403',
  subjectKeyId: '551d0e',
  keyUsage: '551d0f',
  altNames: '551d11',
  basicConstraints: '551d13',
  authorityKeyId: '551d23',
  extendedKeyUsage: '551d25',
  serverAuth: '2b06010505070301',
};

interface Identity {
  name: Buffer;
  privateKey: KeyObject;
  publicKey: Buffer;
  keyId: Buffer;
}

function newIdentity(label: string): Identity {
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const spki = publicKey.export({ type: 'spki', format: 'der' });
  const keyId = createHash('sha256').update(spki).digest().subarray(0, 20);
  // The id keeps different runs' authorities apart, and the spaces keep the name from reading as a host.
  const commonName = tagged(0x0c, Buffer.from(`${label} ${keyId.toString('hex', 0, 6)}`));
  const name = sequence(tagged(0x31, sequence(oid(OID.commonName), commonName)));
  return { name, privateKey, publicKey: spki, keyId };
}

const extension = (id: string, value: Buffer): Buffer => sequence(oid(id), octets(value));
const critical = (id: string, value: Buffer): Buffer => sequence(oid(id), TRUE, octets(value));
const dnsName = (name: string): Buffer => tagged(0x82, Buffer.from(name));
const ipAddress = (name: string): Buffer => tagged(0x87, Buffer.from(name.split('.').map(Number)));

function certify(subject: Identity, issuer: Identity, extensions: Buffer[]): string {
  const ids = [
    extension(OID.subjectKeyId, octets(subject.keyId)),
    extension(OID.authorityKeyId, sequence(tagged(0x80, issuer.keyId))),
  ];
  const body = sequence(
    tagged(0xa0, integer(Buffer.of(2))),
    integer(Buffer.concat([Buffer.of(1), randomBytes(15)])),
    ECDSA_SHA256,
    issuer.name,
    sequence(time(Date.now() - DAY_MS), time(Date.now() + 365 * DAY_MS)),
    subject.name,
    subject.publicKey,
    tagged(0xa3, sequence(...extensions, ...ids)),
  );
  const base64 = sequence(body, ECDSA_SHA256, bits(sign('sha256', body, issuer.privateKey))).toString('base64');
  return `-----BEGIN CERTIFICATE-----\n${base64.replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;
}

/** An outermost run's certificate authority. Only the run's command trusts it, and its key never leaves memory. */
export class RunCertificateAuthority {
  readonly certificate: string;
  readonly #self = newIdentity(AUTHORITY_NAME);
  readonly #contexts = new BoundedMap<string, SecureContext>(100);

  constructor() {
    this.certificate = certify(this.#self, this.#self, [
      critical(OID.basicConstraints, sequence(TRUE, integer(Buffer.of(0)))),
      critical(OID.keyUsage, bits(Buffer.of(0x04), 2)),
    ]);
  }

  /** Speaks TLS on a client's socket as whichever host the client names. One that dials an address names none, and gets `hosts`. */
  serve(socket: Socket, hosts: string[]): TLSSocket {
    return new (tls().TLSSocket)(socket, {
      isServer: true,
      secureContext: this.#contextFor(hosts),
      SNICallback: (name, done) => done(null, this.#contextFor([name])),
      ALPNProtocols: ['http/1.1'],
    });
  }

  #contextFor(hosts: string[]): SecureContext {
    return this.#contexts.remember(hosts.join(), () => this.#newContext(hosts));
  }

  #newContext(hosts: string[]): SecureContext {
    const names = hosts.map((host) => (isIPv4(host) ? ipAddress(host) : dnsName(host)));
    const leaf = newIdentity('budget meter');
    const cert = certify(leaf, this.#self, [
      critical(OID.basicConstraints, sequence()),
      critical(OID.keyUsage, bits(Buffer.of(0x80), 7)),
      extension(OID.extendedKeyUsage, sequence(oid(OID.serverAuth))),
      extension(OID.altNames, sequence(...names)),
    ]);
    return tls().createSecureContext({ cert, key: leaf.privateKey.export({ type: 'pkcs8', format: 'pem' }) });
  }
}
