import { expect, test } from "vitest";
import { complaintOf } from "../../src/models/complaints.ts";

const NOW = Date.UTC(2030, 0, 1);

test.each([
  [400, { message: "This organization has been disabled." }, "barred"],
  [400, { message: "User location is not supported for the API use.", status: "FAILED_PRECONDITION" }, "barred"],
  [400, { message: "You have reached your specified API usage limits." }, "no_credit"],
  [429, { message: "Request too large for gpt-5.4 on tokens per min (TPM): Limit 30000." }, "over_rate_limit"],
  [503, { message: "The model is overloaded. Please try again later." }, "overloaded"],
  [400, { message: "max_tokens: 16384 > 8192, which is the maximum allowed number of output tokens" }, "output_limit"],
  [400, { message: "request (9000 tokens) exceeds the available context size (4096 tokens)" }, "context"],
  [404, { message: "Invalid URL (POST /v1/responses)" }, "no_model"],
  [400, { message: "Invalid schema for function 'insufficient_funds_alert': bad", param: "tools[0]" }, "refused"],
  [400, { message: "Invalid value: 'the model is overloaded'." }, "refused"],
  [400, { message: "Invalid 'tools[0].function.name': string too long.", param: "tools[0].function.name" }, "refused"],
  [200, { type: "invalid_request_error", message: "No." }, "refused"],
  [200, { code: "rate_limit_exceeded", message: "Wait." }, "rate_limit"],
  [200, { code: "server_error", message: "Sorry." }, "failed"],
])("%i with %j means %s", (status, error, cause) => {
  expect(complaintOf(status, { error }, {}, NOW).cause).toBe(cause);
});

test.each([
  [{ "retry-after": "25" }, 25_000],
  [{ "retry-after": "1", "retry-after-ms": "300" }, 300],
  [{ "retry-after": new Date(NOW + 9000).toUTCString() }, 9000],
  [{ "retry-after": "soon" }, undefined],
  [{}, undefined],
])("%j asks for a wait of %s ms", (headers, ms) => {
  expect(complaintOf(429, {}, headers, NOW).retryAfterMs).toBe(ms);
});
