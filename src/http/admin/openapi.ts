import { z } from "zod";
import { VERSION } from "../../config/version.ts";
import type { Route } from "./route.ts";
import { signInPaths } from "./sign-in-paths.ts";

const failure = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

function schemaOf(schema: z.ZodType, io: "input" | "output") {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

const json = (schema: z.ZodType, io: "input" | "output") => ({ "application/json": { schema: schemaOf(schema, io) } });

function operationOf({ path, summary, role, query, body, takes, returns }: Route) {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const { properties = {}, required = [] } = query ? schemaOf(query, "input") : {};
  const inQuery = Object.entries(properties).map(([name, schema]) => ({
    name,
    in: "query",
    required: required.includes(name),
    schema,
  }));
  return {
    summary,
    description: `Needs the role ${role}${role === "admin" ? "" : " or a higher one"}.`,
    parameters: [...inPath, ...inQuery],
    requestBody: takes ? { content: { [takes]: {} } } : body && { content: json(body, "input") },
    responses: {
      200: { description: "Done.", content: typeof returns === "string" ? { [returns]: {} } : json(returns, "output") },
      default: { $ref: "#/components/responses/failure" },
    },
  };
}

/** The OpenAPI description of `/api`, made from the very routes that serve it. */
export function describeApi(routes: readonly Route[]): object {
  const paths: Record<string, object> = { ...signInPaths() };
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Propylon operator API", version: VERSION },
    servers: [{ url: "/api" }],
    security: [{ operator: [] }],
    paths,
    components: {
      securitySchemes: { operator: { type: "http", scheme: "bearer", description: "An operator's token." } },
      responses: { failure: { description: "Refused or failed.", content: json(failure, "output") } },
    },
  };
}
