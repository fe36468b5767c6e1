import { expect, test } from "vitest";
import { dollars, roundedDollars } from "../../src/core/money.ts";

test.each([
  [0, "$0.00", "$0.00"],
  [1e-9, "$0.000000001", "$0.000000001"],
  [0.00001234, "$0.00001234", "$0.000012"],
  [0.1 + 0.2, "$0.30", "$0.30"],
  [0.05123, "$0.05123", "$0.0512"],
  [0.99999, "$0.99999", "$1.00"],
  [1.004, "$1.004", "$1.00"],
  [1200, "$1,200.00", "$1,200.00"],
  [123456789.1, "$123,456,789.10", "$123,456,789.10"],
])("%s dollars are %s, or in a list %s", (usd, exact, rounded) => {
  expect([dollars(usd), roundedDollars(usd)]).toEqual([exact, rounded]);
});
