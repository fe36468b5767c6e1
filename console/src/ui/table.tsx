import type { ReactNode } from "react";

export interface Column<Row> {
  readonly title: string;
  /** `lead` is the cell that heads a row on a phone. A `name` is not squeezed; `short` and `number` never wrap. */
  readonly kind?: "lead" | "name" | "short" | "number";
  /** Whether a phone, which shows no header, puts the title before the cell. */
  readonly labelled?: boolean;
  cell(row: Row): ReactNode;
}

interface TableProps<Row> {
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[];
  keyOf(row: Row): string | number;
}

export function Table<Row>({ columns, rows, keyOf }: TableProps<Row>) {
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} className={kind} scope="col">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ title, kind, labelled, cell }) => (
                <td key={title} className={kind} data-label={labelled ? title : undefined}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
