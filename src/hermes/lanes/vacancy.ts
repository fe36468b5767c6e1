import { JOB_ENDED, type Tenant, turnAway } from "./tenant.ts";

/** Answers for a lane that nobody holds. `onKnock` hears each call, which can only come from a run that should be over. */
export function vacancy(why: string, onKnock: () => void = () => {}): Tenant {
  return {
    async callModel() {
      onKnock();
      return turnAway(why);
    },
    async redeem() {
      onKnock();
      return JOB_ENDED;
    },
  };
}
