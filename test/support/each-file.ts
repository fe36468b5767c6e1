// Vitest runs this before each test file, also where a worker keeps its modules from one file to the next.
import { afterAll } from "vitest";
import { cleanUpFile } from "./scratch.ts";

afterAll(cleanUpFile);
