// The load, and the rounds in which contenders take turns at it.
import { Client } from "undici";
import { cpuMicros, residentMiB } from "./processes.mjs";

const CONNECTIONS = 32;
const WARM_UP = { calls: 15_000, rounds: 6 };
const PATIENCE = { headersTimeout: 60_000, bodyTimeout: 60_000 };

let lastCall = 0;

/**
 * Makes one call, and resolves with the milliseconds until `target.awaits(number)` came. No two calls are alike, and
 * each answer must be that of its own call: a quick error is no result.
 */
function call(client, target) {
  const number = ++lastCall;
  const awaited = target.awaits(number);
  const began = performance.now();
  let text = "";
  let took;
  return new Promise((resolve, reject) => {
    client.dispatch(target.request(number), {
      onRequestStart() {},
      onResponseData(_, chunk) {
        text += chunk;
        if (text.includes(awaited)) took ??= performance.now() - began;
      },
      onResponseEnd() {
        if (took !== undefined && target.isWhole(text)) resolve(took);
        else reject(new Error(`${target.name} gave a wrong answer: ${text.slice(0, 1000)}`));
      },
      onResponseError: (_, cause) => reject(new Error(`${target.name} gave no answer.`, { cause })),
    });
  });
}

export function callOnce(target) {
  const client = new Client(target.origin, PATIENCE);
  return call(client, target).finally(() => client.destroy());
}

/** Each connection makes one call after another for this long. A target with replicas has `origins` and `pids`. */
export async function drive(target, connections, seconds) {
  const { origins = [target.origin], pids = [target.pid] } = target;
  const clients = Array.from({ length: connections }, (_, at) => new Client(origins[at % origins.length], PATIENCE));
  const cpu = () => pids.reduce((sum, pid) => sum + cpuMicros(pid), 0);
  const times = [];
  const [began, cpuBefore] = [performance.now(), cpu()];
  try {
    await Promise.all(
      clients.map(async (client) => {
        while (performance.now() - began < seconds * 1000) times.push(await call(client, target));
      }),
    );
    const rate = times.length / ((performance.now() - began) / 1000);
    return { times, rate, cpu: (cpu() - cpuBefore) / times.length };
  } finally {
    await Promise.all(clients.map((client) => client.destroy()));
  }
}

export const percentile = (values, share) =>
  values.toSorted((one, other) => one - other)[Math.floor(values.length * share)];
export const median = (values) => percentile(values, 0.5);

const callsIn = (drives) => drives.reduce((sum, { times }) => sum + times.length, 0);

/** Every other round runs backward, so that a machine that drifts favours nobody. */
export const inTurn = (items, round) => (round % 2 === 0 ? items : items.toReversed());

/** Warms every target up, and then measures them in alternating rounds. Rates and CPU are medians over the rounds. */
export async function compare(targets, { rounds, seconds }) {
  const runs = targets.map((target) => ({ target, warmUp: [], crowded: [], alone: [] }));
  for (const { target, warmUp } of runs) {
    // A compiler warms by the call, so a slower contender is given longer, and each replica has a compiler of its own.
    const processes = target.pids?.length ?? 1;
    while (callsIn(warmUp) < processes * WARM_UP.calls && warmUp.length < processes * WARM_UP.rounds)
      warmUp.push(await drive(target, CONNECTIONS, seconds));
  }
  for (let round = 0; round < rounds; round++) {
    for (const { target, crowded, alone } of inTurn(runs, round)) {
      crowded.push(await drive(target, CONNECTIONS, seconds));
      alone.push(await drive(target, 1, seconds / 3));
    }
  }
  return runs.map(({ target, warmUp, crowded, alone }) => {
    const rates = crowded.map(({ rate }) => rate);
    const times = alone.flatMap(({ times }) => times);
    return {
      name: target.name,
      calls: callsIn([...warmUp, ...crowded, ...alone]),
      rate: median(rates),
      spread: (Math.max(...rates) - Math.min(...rates)) / median(rates),
      p50: median(times),
      p99: percentile(times, 0.99),
      cpu: median(crowded.map(({ cpu }) => cpu)),
      memory: residentMiB(target.pid),
    };
  });
}
