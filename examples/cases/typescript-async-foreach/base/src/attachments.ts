import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Bucket } from "./bucket";

export async function archive(bucket: Bucket, folder: string, names: string[]): Promise<void> {
  for (const name of names) {
    await bucket.upload(name, join(folder, name));
  }
  await rm(folder, { recursive: true });
}
