export interface BudgetTables {
  /** What a job has spent in all, and what an actor or a caller has spent in one day. */
  budget_accounts: { account: string; cost: number; steps: number };

  /** Money set aside for model calls in flight. The columns after `amount` settle one whose process has gone. */
  budget_reservations: {
    id: string;
    process_id: string;
    caller: string;
    /** As JSON. */
    actor: string;
    job_id: string | null;
    day: string;
    amount: number;
    model: string;
    backend: string;
    input_tokens: number;
    input_cost: number;
  };

  /** Running sums for reports, so that none has to read the log. `day` is a UTC date. */
  budget_spend: {
    day: string;
    caller: string;
    kind: "model" | "tool";
    name: string;
    calls: number;
    cost: number;
    estimated_cost: number;
    input_tokens: number;
    output_tokens: number;
  };
}
