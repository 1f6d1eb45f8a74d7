import { ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import type { Parent } from "./parent.ts";
import type { Workplace } from "./workplace.ts";

/** The decision that a child in this workplace is given. Undefined leaves it to Pi. */
export function trustFor({ source, isolated, inWorktree }: Workplace, parent: Parent): boolean | undefined {
  // A refusal on the command line holds everywhere. Any other decision was made for the parent's folder alone.
  if (parent.flags.projectTrustOverride === false) return false;
  if (source === parent.cwd) return parent.approved;
  if (!isolated && !inWorktree) return undefined;
  // Pi would go by the worktree's own path, which lies in the agent folder and says nothing of the project.
  const store = new ProjectTrustStore(parent.agentDir);
  return store.get(source) ?? (store.get(parent.agentDir) ? false : undefined);
}

/** Whether the user has trusted `folder`, or one above it, with /trust. */
export function hasSavedTrust(folder: string, agentDir: string): boolean {
  try {
    return new ProjectTrustStore(agentDir).get(folder) === true;
  } catch (error) {
    // A store that is locked or malformed vouches for nothing.
    logError("reading the trust store", error);
    return false;
  }
}
