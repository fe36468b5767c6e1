// The system calls that a sandbox may not make, as the classic BPF program that bubblewrap loads.

/** From the kernel's tables. `arch` is the AUDIT_ARCH value. */
const PLATFORMS: Partial<Record<string, Platform>> = {
  x64: {
    arch: 0xc000003e,
    socket: 41,
    socketpair: 53,
    prctl: 157,
    keys: [248, 249, 250],
    unseenMemory: [29, 64, 68, 319, 447],
    kernel: [298, 321, 323, 425],
  },
  arm64: {
    arch: 0xc00000b7,
    socket: 198,
    socketpair: 199,
    prctl: 167,
    keys: [217, 218, 219],
    unseenMemory: [194, 190, 186, 279, 447],
    kernel: [241, 280, 282, 425],
  },
};

interface Platform {
  readonly arch: number;
  readonly socket: number;
  readonly socketpair: number;
  readonly prctl: number;
  /** add_key, request_key, keyctl: our user's keyring is in no namespace. */
  readonly keys: readonly number[];
  /** shmget, semget, msgget, memfd_create, memfd_secret: they hold memory that belongs to no process and no folder. */
  readonly unseenMemory: readonly number[];
  /** perf_event_open, bpf, userfaultfd, and io_uring_setup, whose ring makes sockets without calling `socket`. */
  readonly kernel: readonly number[];
}

const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [1, 2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 5, 0xf];
const [ENOSYS, EAFNOSUPPORT] = [38, 97];
const PR_SET_PDEATHSIG = 1;
const X32_CALLS = 0x40000000;
/** Offsets into `seccomp_data`. */
const [CALL, ARCH, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];

type Instruction = readonly [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const mask = (bits: number): Instruction => [0x54, 0, 0, bits];
const fail = (errno: number): Instruction => [0x06, 0, 0, 0x50000 + errno];
const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];
const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const unlessEqual = (value: number, then: Instruction): Instruction[] => [[0x15, 1, 0, value], then];
const ifAtLeast = (value: number, then: Instruction): Instruction[] => [[0x35, 0, 1, value], then];
const allowOnly = (values: number[]) => [...values.flatMap((value) => ifEqual(value, ALLOW)), fail(EAFNOSUPPORT)];

export const hasFilter = (): boolean => process.arch in PLATFORMS;

/** A read-only mount does not keep a program from connecting to a socket in it. Only having no `unixSockets` does. */
export function seccompFilter({ unixSockets }: { unixSockets: boolean }): Buffer {
  const { arch, socket, socketpair, prctl, keys, unseenMemory, kernel } = PLATFORMS[process.arch] as Platform;
  const program = [
    // The calls of a 32-bit program have other numbers.
    load(ARCH),
    ...unlessEqual(arch, fail(ENOSYS)),
    load(CALL),
    ...ifAtLeast(X32_CALLS, fail(ENOSYS)),
    ...[...keys, ...unseenMemory, ...kernel].flatMap((call) => ifEqual(call, fail(ENOSYS))),
    // Other families, such as vsock, reach past a network namespace.
    ...ifEqual(
      socket,
      load(FIRST_ARGUMENT),
      ...allowOnly([AF_INET, AF_INET6, AF_NETLINK, ...(unixSockets ? [AF_UNIX] : [])]),
    ),
    // One of a pair of datagram sockets can still send to any path.
    ...(unixSockets
      ? []
      : ifEqual(socketpair, load(SECOND_ARGUMENT), mask(SOCK_TYPE_MASK), ...allowOnly([SOCK_STREAM, SOCK_SEQPACKET]))),
    // It is answered and not done. Otherwise a debugger inside could keep the sandbox's first process from dying with us.
    ...ifEqual(prctl, load(FIRST_ARGUMENT), ...ifEqual(PR_SET_PDEATHSIG, fail(0))),
    ALLOW,
  ];
  const bytes = Buffer.alloc(8 * program.length);
  for (const [index, [code, skipIfTrue, skipIfFalse, value]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * index);
    bytes.set([skipIfTrue, skipIfFalse], 8 * index + 2);
    bytes.writeUInt32LE(value, 8 * index + 4);
  }
  return bytes;
}
