import { type Document, isMap } from "yaml";

/** Sets a value, or with undefined removes it. Whatever stands where a mapping is needed on the way becomes one. */
export function setInYaml(document: Document, path: readonly (string | number)[], value: unknown): void {
  for (let depth = 0; depth < path.length; depth++) {
    const parent = path.slice(0, depth);
    const block = document.getIn(parent);
    if (!isMap(block)) document.setIn(parent, document.createNode({}));
    // Whatever is added to a `{}` would otherwise all go on its line.
    else if (block.items.length === 0) block.flow = false;
  }
  if (value === undefined) document.deleteIn(path);
  else {
    // The old value's comment stays on its line, and its aliases keep their anchor.
    const { comment = null, anchor } = Object(document.getIn(path, true));
    document.setIn(
      path,
      Object.assign(document.createNode(value, { flow: Array.isArray(value) }), { comment, anchor }),
    );
  }
}

/** A document's text with its comments, and with no line folded. */
export const yamlText = (document: Document): string =>
  document.toString({ lineWidth: 0, flowCollectionPadding: false });
