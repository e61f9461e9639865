import { db } from "./db";

export async function hasRole(userId: string, projectId: string, role: string) {
  const member = await db.members.find(userId, projectId);
  return member?.roles.includes(role) ?? false;
}
