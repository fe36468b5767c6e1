import * as sdk from "@matrix-org/matrix-sdk-crypto-wasm";
import { type Seeds, soleKey, unpadded } from "./cross-signing.ts";
import { type CryptoStore, openCryptoStore, type Snapshot } from "./crypto-store.ts";
import { type Homeserver, type Login, path } from "./homeserver.ts";
import type { KeyNews, RoomEvent } from "./sync.ts";

// The library would write to stdout. What goes wrong reaches us as an error.
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

const KEY_PATHS: Partial<Record<sdk.RequestType, string>> = {
  [sdk.RequestType.KeysUpload]: "/keys/upload",
  [sdk.RequestType.KeysQuery]: "/keys/query",
  [sdk.RequestType.KeysClaim]: "/keys/claim",
  [sdk.RequestType.SignatureUpload]: "/keys/signatures/upload",
};

export interface DeviceParts {
  readonly server: Homeserver;
  readonly login: Login;
  readonly snapshot?: Snapshot;
  /** Makes a snapshot durable. Nothing leaves the device before it has. */
  keep(snapshot: Snapshot): Promise<void>;
}

export type Opened =
  /** `signedBy` is the master key that vouches, today, for the device that wrote it. */
  | { readonly event: Partial<RoomEvent>; readonly signedBy: string | undefined }
  | { readonly fault: "no_key" | "undecryptable" };

/** One end-to-end encrypted Matrix device. Use it for one thing at a time, and after any error open it anew. */
export class Device {
  readonly #parts: DeviceParts;
  readonly #store: CryptoStore;
  readonly #machine: sdk.OlmMachine;

  private constructor(parts: DeviceParts, store: CryptoStore, machine: sdk.OlmMachine) {
    this.#parts = parts;
    this.#store = store;
    this.#machine = machine;
  }

  static async open(parts: DeviceParts): Promise<Device> {
    await sdk.initAsync();
    const store = await openCryptoStore(parts.snapshot, SILENT);
    const [user, device] = [new sdk.UserId(parts.login.user), new sdk.DeviceId(parts.login.device)];
    const machine = await sdk.OlmMachine.initFromStore(user, device, store.handle, SILENT);
    // A room key goes only where `encrypt` sends it, and comes only from the device that made it.
    machine.roomKeyForwardingEnabled = false;
    machine.roomKeyRequestsEnabled = false;
    return new Device(parts, store, machine);
  }

  async close(): Promise<void> {
    this.#machine.close();
    await this.#store.discard();
  }

  async save(): Promise<void> {
    await this.#parts.keep(await this.#store.snapshot());
  }

  /** Publishes this device's keys, signed by the account's identity. */
  async crossSign(seeds: Seeds): Promise<void> {
    const { user, device } = this.#parts.login;
    await this.flush();
    await this.lookUp([user]);
    const { master, self_signing, user_signing } = seeds;
    await this.#machine.importCrossSigningKeys(unpadded(master), unpadded(self_signing), unpadded(user_signing));
    const own = await this.#machine.getDevice(new sdk.UserId(user), new sdk.DeviceId(device));
    if (!own || own.isCrossSignedByOwner()) return;
    await this.#send(await own.verify());
    await this.lookUp([user]);
  }

  async receive(news: KeyNews): Promise<void> {
    await this.#machine.receiveSyncChanges(
      JSON.stringify(news.to_device?.events ?? []),
      new sdk.DeviceLists(idsOf(news.device_lists?.changed), idsOf(news.device_lists?.left)),
      new Map(Object.entries(news.device_one_time_keys_count ?? {})),
      news.device_unused_fallback_key_types && new Set(news.device_unused_fallback_key_types),
    );
  }

  /** Sends what the library has been waiting to send, such as fresh one-time keys. */
  async flush(): Promise<void> {
    for (const request of await this.#machine.outgoingRequests()) await this.#send(request);
  }

  /** Fetches these users' devices and identities afresh. */
  async lookUp(users: readonly string[]): Promise<void> {
    await this.#machine.updateTrackedUsers(idsOf(users));
    await this.flush();
    await this.#send(this.#machine.queryKeysForUsers(idsOf(users)));
  }

  /** As of the last `lookUp`. */
  async masterKeyOf(user: string): Promise<string | undefined> {
    const identity = await this.#machine.getIdentity(new sdk.UserId(user));
    return identity && soleKey(JSON.parse(identity.masterKey));
  }

  /** Encrypts a message for the cross-signed devices of `readers`. When one drops out, the room key is changed. */
  async encrypt(room: string, readers: readonly string[], content: object): Promise<object> {
    const claim = await this.#machine.getMissingSessions(idsOf(readers));
    if (claim) await this.#send(claim);
    const settings = new sdk.EncryptionSettings();
    settings.sharingStrategy = sdk.CollectStrategy.identityBasedStrategy();
    const id = new sdk.RoomId(room);
    for (const share of await this.#machine.shareRoomKey(id, idsOf(readers), settings)) await this.#send(share);
    const encrypted = await this.#machine.encryptRoomEvent(id, "m.room.message", JSON.stringify(content));
    // Were it sent first, a crash would have the next message encrypted with the same key.
    await this.save();
    return JSON.parse(encrypted);
  }

  /** `lookUp` the sender first. */
  async decrypt(room: string, event: RoomEvent): Promise<Opened> {
    let clear: sdk.DecryptedRoomEvent;
    try {
      // Trust is judged below. The library's own test looks at the identity of the day when the room key came.
      const settings = new sdk.DecryptionSettings(sdk.TrustRequirement.Untrusted);
      clear = await this.#machine.decryptRoomEvent(JSON.stringify(event), new sdk.RoomId(room), settings);
    } catch (error) {
      const { MissingRoomKey, UnknownMessageIndex } = sdk.DecryptionErrorCode;
      const code = error instanceof sdk.MegolmDecryptionError ? error.code : undefined;
      return { fault: code === MissingRoomKey || code === UnknownMessageIndex ? "no_key" : "undecryptable" };
    }
    const devices = await this.#machine.getUserDevices(new sdk.UserId(event.sender));
    const signed = devices.devices().some((device) => wrote(device, clear) && device.isCrossSignedByOwner());
    return { event: JSON.parse(clear.event), signedBy: signed ? await this.masterKeyOf(event.sender) : undefined };
  }

  async #send(request: Awaited<ReturnType<sdk.OlmMachine["outgoingRequests"]>>[number]): Promise<void> {
    const { server } = this.#parts;
    const keyPath = KEY_PATHS[request.type];
    const toDevice = request instanceof sdk.ToDeviceRequest;
    // A key that is published, or a message that is sent, must not be forgotten in a crash.
    if (toDevice || request instanceof sdk.KeysUploadRequest) await this.save();
    const answer = toDevice
      ? await server("PUT", path`/sendToDevice/${request.event_type}/${request.txn_id}`, request.body)
      : keyPath && (await server("POST", keyPath, request.body));
    if (answer && request.id) await this.#machine.markRequestAsSent(request.id, request.type, JSON.stringify(answer));
  }
}

/** An event's `sender` is only the homeserver's word. The keys that delivered its room key are proof. */
function wrote(device: sdk.Device, clear: sdk.DecryptedRoomEvent): boolean {
  const secondHand = clear.shieldState(true).code === sdk.ShieldStateCode.AuthenticityNotGuaranteed;
  return (
    !secondHand &&
    device.curve25519Key?.toBase64() === clear.senderCurve25519Key &&
    device.ed25519Key?.toBase64() === clear.senderClaimedEd25519Key
  );
}

/** The library consumes the ids that it is handed, so each call needs its own. */
function idsOf(users: readonly string[] = []): sdk.UserId[] {
  return users.map((user) => new sdk.UserId(user));
}
