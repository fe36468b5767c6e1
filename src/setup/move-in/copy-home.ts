import { DEFAULT_KIND } from "../../agents/index.ts";
import { LiveSettings } from "../../config/live-settings.ts";
import type { Settings } from "../../config/settings.ts";
import { messageOf, quietLogger } from "../../core/index.ts";
import { asImport, changeHome } from "../../sandbox/home/change.ts";
import { fromChangedFile, toChangedFile } from "../../sandbox/home/update.ts";
import { FORMAT, formatOf } from "../../store/migrate.ts";
import { connectStore } from "../../store/open-store.ts";
import { openContext } from "../open-context.ts";
import { FIRST, type Move } from "./move.ts";

/** Copies memory, skills and persona into the first caller's home, as `home import` does through a running gateway. */
export async function copyHome({ setup: { home }, taken, left }: Move, settings: Settings): Promise<void> {
  try {
    await mustBeCurrent(settings);
    const context = await openContext({ settings: new LiveSettings(settings), logger: quietLogger });
    const [name, layout] = [{ owner: { caller: FIRST.caller, actor: "" }, agent: FIRST.agent }, DEFAULT_KIND.home({})];
    const added = [...home.files].map(([path, file]) => ({
      path,
      after: fromChangedFile(toChangedFile(path, file), context.settings.redact),
    }));
    const whose = { name, layout, operator: FIRST.operator };
    await changeHome(context, whose, ({ db }) => asImport(db, name, layout, added)).finally(context.close);
    taken.push(`${home.inWords}, into the home of the caller ${FIRST.caller}`);
  } catch (error) {
    left.push({
      what: `Its ${home.inWords}`,
      why: `${messageOf(error)} Once it serves, run \`propylon home import\`.`,
    });
  }
}

/** Opening older data would migrate it, perhaps under a gateway of that release which is still running. */
async function mustBeCurrent(settings: Settings): Promise<void> {
  const store = await connectStore(settings);
  const format = await formatOf(store).finally(() => store.close());
  if (format > 0 && format < FORMAT) throw new Error(`The data in ${settings.data_dir} is an earlier release's.`);
}
