import { encodingOf } from "../../config/read-text.ts";
import { NotVerified } from "./failure.ts";

/** Within the longest string that Node can hold. A receipt with its content can be one line. */
const LONGEST_LINE = 400 * 1024 * 1024;

/** The lines that are not blank, a chunk's worth at a time, however the file was saved on its way here. */
export async function* readLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let unfinished = "";
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(encodingOf(chunk));
    const [first, ...others] = decoder.decode(chunk, { stream: true }).split(/[\r\n]/);
    const lines = [unfinished + first, ...others];
    unfinished = lines.pop() as string;
    if (unfinished.length > LONGEST_LINE) throw new NotVerified("the file has a line too long to be an entry.");
    const filled = lines.filter(isFilled);
    if (filled.length > 0) yield filled;
  }
  unfinished += decoder?.decode() ?? "";
  if (isFilled(unfinished)) yield [unfinished];
}

const isFilled = (line: string) => /\S/.test(line);
