import { PropylonError } from "../../contracts/errors.ts";

/** The file is not what the log's key vouched for. */
export class NotVerified extends PropylonError {
  constructor(why: string) {
    super("failed", `Not verified: ${why}`);
  }
}
