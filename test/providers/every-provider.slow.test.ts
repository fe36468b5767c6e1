import { describe } from "vitest";
import { sandboxedHermes } from "../sandbox/rig.ts";
import { managedHermes } from "../support/hermes.ts";
import { describeEachProvider, describeVariations, shareRig } from "./jobs.ts";

describe("in a sandbox", () => {
  const state = shareRig(sandboxedHermes);
  describeEachProvider(state);
  describeVariations(state);
});
describe("in a lane", () => describeEachProvider(shareRig(managedHermes)));
