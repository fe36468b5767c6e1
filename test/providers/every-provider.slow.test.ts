import { describe } from "vitest";
import { sandboxedHermes } from "../sandbox/rig.ts";
import { managedHermes } from "../support/hermes.ts";
import { describeEachProvider } from "./jobs.ts";

describe("in a sandbox", () => describeEachProvider(sandboxedHermes));
describe("in a lane", () => describeEachProvider(managedHermes));
