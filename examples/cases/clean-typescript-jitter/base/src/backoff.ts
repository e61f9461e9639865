const BASE_MS = 200;
const CEILING_MS = 30_000;

export function delayFor(attempt: number): number {
  return Math.min(CEILING_MS, BASE_MS * 2 ** attempt);
}
