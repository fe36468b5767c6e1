/** A route's answer as a stream or a download. It takes the next chunk only when the client has room for it. */
export function streamOf(chunks: AsyncGenerator<string>, type: string, filename?: string): Response {
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    cancel: () => void chunks.return(undefined),
  });
  const download = filename && { "content-disposition": `attachment; filename="${filename}"` };
  return new Response(body, { headers: { "content-type": type, "cache-control": "no-store", ...download } });
}
