import { type CelInput, celEnv, isCelError, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../lib/json/index.ts";
import { linearRegex } from "../lib/text/linear-regex.ts";

export interface Facts {
  readonly args: JsonObject;
  readonly caller: string;
  readonly actor: string;
  readonly tool: string;
}

/** True or false; or, for a condition that could not be evaluated, why not. */
export type Condition = (facts: Facts) => boolean | { readonly error: string };

type Expr = NonNullable<ReturnType<typeof parse>["expr"]>;

const VARIABLES = ["args", "caller", "actor", "tool"];
const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

const env = celEnv({ funcs: strings, re2: { compile: linearRegex } });

/** Compiles a CEL expression. It throws for bad syntax, and for a name or a pattern that could never work. */
export function compileCondition(source: string): Condition {
  const parsed = parse(source);
  if (parsed.expr) checkNames(parsed.expr, [...VARIABLES, ...TYPE_NAMES]);
  const evaluate = plan(env, parsed);
  return (facts) => {
    const value = evaluate({ ...facts, args: toCel(facts.args) });
    // An error comes back as a value, and a truthy one.
    if (isCelError(value)) return { error: value.message };
    return typeof value === "boolean" ? value : { error: "the result is not true or false" };
  };
}

/** Objects become Maps: CEL would take a plain object with a `$typeName` key for a protobuf message. */
function toCel(value: Json | undefined): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  if (isJsonObject(value)) return new Map(Object.entries(value).map(([key, item]) => [key, toCel(item)]));
  if (!(value instanceof ExactNumber)) return (value ?? null) as CelInput;
  // As doubles, two long ids could compare equal.
  return /^-?\d{16,19}$/.test(value.digits) ? BigInt(value.digits) : Number(value.digits);
}

function checkNames({ exprKind: node }: Expr, known: readonly string[]): void {
  const check = (children: readonly (Expr | undefined)[], names = known) => {
    for (const child of children) if (child) checkNames(child, names);
  };
  if (node.case === "identExpr" && !known.includes(node.value.name)) {
    throw new Error(`"${node.value.name}" is not known. A condition sees ${VARIABLES.join(", ")}`);
  }
  if (node.case === "selectExpr") check([node.value.operand]);
  if (node.case === "listExpr") check(node.value.elements);
  if (node.case === "structExpr") check(node.value.entries.map((entry) => entry.value));
  if (node.case === "comprehensionExpr") {
    const { iterRange, iterVar, accuVar, loopStep } = node.value;
    check([iterRange]);
    check([loopStep], [...known, iterVar, accuVar]);
  }
  if (node.case === "callExpr") {
    const { function: name, target, args } = node.value;
    if (/^[a-z]/i.test(name) && !env.funcs.find(name)) throw new Error(`there is no function "${name}"`);
    const pattern = name === "matches" ? args.at(-1)?.exprKind : undefined;
    if (pattern?.case === "constExpr" && pattern.value.constantKind.case === "stringValue")
      linearRegex(pattern.value.constantKind.value);
    check([target, ...args]);
  }
}
