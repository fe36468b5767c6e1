import { createContext, use } from "react";
import { isAtLeast, type Operator, type Role } from "../../src/core/grant.ts";

export interface Session {
  readonly operator: Operator | null;
  readonly methods: readonly ("token" | "oidc" | "access")[];
  /** Why a credential that the browser showed was not taken. */
  readonly problem: string | null;
}

export const SESSION_PATH = "/sign-in";

export const SignedIn = createContext<Operator>({ name: "", role: "auditor" });

/** Decides only what is offered. The server decides what is allowed. */
export function useMay(least: Role): boolean {
  return isAtLeast(use(SignedIn).role, least);
}
