import { db } from "./db";

export async function deleteProject(userId: string, projectId: string) {
  const project = await db.projects.get(projectId);
  if (project.ownerId !== userId) {
    throw new Error("forbidden");
  }
  await db.projects.delete(projectId);
}
