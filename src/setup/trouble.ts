/** A server, backend or agent that is not up, in one sentence. */
export const troubleOf = ({
  kind,
  name,
  state,
  detail,
}: Record<"kind" | "name" | "state", string> & { detail?: string | null | undefined }): string =>
  `The ${kind} ${name} is ${state}${detail ? `: ${detail}` : "."}`;
