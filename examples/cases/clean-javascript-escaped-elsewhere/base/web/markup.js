const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;" };

export function markup(parts, ...values) {
  const escaped = values.map((value) => String(value).replace(/[&<>"']/g, (c) => ENTITIES[c]));
  return parts.reduce((out, part, i) => out + escaped[i - 1] + part);
}
