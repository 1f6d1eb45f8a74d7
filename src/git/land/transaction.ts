// Moves a checkout from one state to another: everything lands, or the checkout is as it was.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../../errors.ts";
import { ignoreError } from "../../log.ts";
import { createIgnoredFolder, deleteFolder } from "../../trash.ts";
import { allSettled, forEachInSlices } from "../../waiting.ts";
import { type Checkout, checkoutAt, type GitOptions, git, gitDirOf, listInput, type Repository } from "../git.ts";
import { isAnyFiltered, stageVisibleFiles, withIndexCopy } from "../snapshot.ts";
import { type Change, type IndexOptions, nameOf, placeOf } from "../trees.ts";
import { followUp, hasBranchMoved, moveBranch, moveIndex } from "./git-state.ts";
import { CheckoutChanged, type LandingPlan, type Move, PARTS, Refusal, readPlan, statsOf, writePlan } from "./plan.ts";
import { confirmUnchanged, type Earlier, inspectTargets, packObjects, stageFiles } from "./prepare.ts";
import { finish, landingsFolder, markLanded, recoverLandings, removeLandingsFolder, rollBack } from "./settle.ts";
import { swapFiles } from "./swap.ts";

const MAX_ATTEMPTS = 5;
const STALE_LOCK_MS = 5000;
const MAX_WAIT_MS = 120_000;

/** The checkout at one moment. */
export interface CheckoutState extends Checkout {
  /** The tree of its files, uncommitted and untracked ones included. */
  files: string;
}

/** What whoever asks for a landing brings to it. */
export interface LandingContext {
  /** Resolves with the reason why the file at `path` may not be changed, if there is one. */
  checkFile?(path: string): Promise<string | undefined>;
  /** Tells the user something that is not part of the result. */
  notify(text: string): void;
  /** Ends the wait for another landing, and a hook. It never cuts the change itself short. */
  signal?: AbortSignal;
}

interface LandingRequest extends LandingContext {
  /** The branch of the worktree that the work is from. */
  source: string;
  earlier?: Earlier;
  /** Decides what changes, or throws why nothing may. It is asked again if the checkout changes meanwhile. */
  decide(state: CheckoutState): Promise<Move>;
}

export interface Landed extends Move {
  /** Its entry in the trash. */
  entry?: string;
  /** The folder with the user's files as they were, if a filter keeps a part of one out of git. */
  originals?: string;
}

export async function land(repo: Repository, request: LandingRequest): Promise<Landed> {
  const unlock = await lockCheckout(repo.root, MAX_WAIT_MS, request.signal);
  if (!unlock) throw new Refusal(`another Pi has been landing work in ${repo.root} for minutes; try again later.`);
  const landed = await landUnderLock(repo, request).finally(unlock);
  await followUp(repo.root, landed, request.signal).catch(ignoreError("following up a landing"));
  return landed;
}

/** Finishes or reverses the landings that a dead Pi left in the checkout. One that is under way is left to its owner. */
export async function recover(repo: Repository, notify: LandingContext["notify"]): Promise<void> {
  const unlock = existsSync(landingsFolder(repo.root)) && (await lockCheckout(repo.root, STALE_LOCK_MS * 1.5));
  if (!unlock) return;
  for (const note of await recoverLandings(repo).finally(unlock)) notify(note);
}

async function landUnderLock(repo: Repository, request: LandingRequest): Promise<Landed> {
  const { root, agentDir } = repo;
  for (const note of await recoverLandings(repo)) request.notify(note);
  const allowed = new Set<string>();
  for (let attempt = 1; ; attempt++) {
    const checkout = await checkoutAt(root);
    if (!checkout) throw new Refusal(`${root} is no git checkout with a commit.`);
    try {
      return await withIndexCopy(agentDir, join(checkout.gitDir, "index"), async (options) => {
        const state = { ...checkout, files: await readFiles(root, options, request.earlier?.files) };
        const move = await request.decide(state);
        for (const { path } of request.checkFile ? [...move.files, ...move.index] : []) {
          const reason = !allowed.has(path) && (await request.checkFile?.(join(root, nameOf({ path }))));
          if (reason) throw new Refusal(reason);
          allowed.add(path);
        }
        const isEmpty = move.files.length === 0 && move.index.length === 0 && !move.head;
        return isEmpty ? move : { ...move, ...(await carryOut(repo, request, move, options)) };
      });
    } catch (error) {
      if (!(error instanceof CheckoutChanged)) throw error;
      if (attempt === MAX_ATTEMPTS) throw new Refusal(`this kept changing, or cannot be read: ${error.message}.`);
    }
  }
}

/** The tree of the checkout's files, with those of `wanted` that git would pass over. */
async function readFiles(root: string, options: GitOptions, wanted: Change[] = []): Promise<string> {
  const { tree } = await stageVisibleFiles(root, options);
  const present: string[] = [];
  await forEachInSlices(
    wanted,
    ({ path }) => statsOf(placeOf(root, path))?.isDirectory() === false && present.push(path),
  );
  if (present.length === 0) return tree;
  await git(root, ["update-index", "--add", "-z", "--stdin"], { ...options, input: listInput(present), raw: true });
  return git(root, ["write-tree"], options);
}

/** `options` name the index in which the checkout's files were read. */
async function carryOut(repo: Repository, request: LandingRequest, move: Move, options: IndexOptions) {
  const { root } = repo;
  const targets = await inspectTargets(root, move);
  const landings = landingsFolder(root);
  const folder = join(landings, randomUUID());
  try {
    await createIgnoredFolder(landings);
    await mkdir(folder);
    const [files, hasLostPart] = await allSettled([
      stageFiles(repo, folder, options.env.GIT_INDEX_FILE, targets.files, request.earlier),
      isAnyFiltered(
        root,
        targets.files.flatMap(({ path, original }) => (original ? path : [])),
      ),
      confirmUnchanged(root, move.files, options),
      move.work && packObjects(root, folder, { ...move, ...targets }),
    ]);
    request.signal?.throwIfAborted();
    const plan = { ...move, ...targets, files, root, source: request.source, time: Date.now() };
    await writePlan(folder, plan);
    await commitPlan(repo, folder, plan);

    // The work has landed. What is not tidied now, the next landing tidies.
    const place = await finish(repo, folder, plan).catch(ignoreError("tidying after a landing"));
    const originals = hasLostPart ? join(place ?? folder, PARTS.originals) : undefined;
    return { entry: place && dirname(place), originals };
  } catch (error) {
    await abandon(repo, request, folder, error);
    const isKnown = error instanceof CheckoutChanged || error instanceof Refusal;
    throw isKnown ? error : new Refusal(`of this error: ${messageOf(error)}`);
  } finally {
    await removeLandingsFolder(landings).catch(ignoreError("tidying after a landing"));
  }
}

/** The last step decides: once the branch has moved, or else the plan is marked, the landing stands. */
async function commitPlan(repo: Repository, folder: string, plan: LandingPlan): Promise<void> {
  await swapFiles(repo.root, folder, plan);
  try {
    for (const step of [() => moveIndex(repo, plan.index), () => moveBranch(repo.root, plan)]) {
      if (!existsSync(folder)) throw new Error("This Pi was suspended, and another has taken the landing back.");
      await step();
    }
    await markLanded(folder);
  } catch (error) {
    if (!(await hasBranchMoved(repo.root, plan))) throw error;
    await markLanded(folder).catch(ignoreError("marking a landing"));
  }
}

/** Reverses a landing that failed with `cause`. */
async function abandon(repo: Repository, { notify }: LandingContext, folder: string, cause: unknown): Promise<void> {
  try {
    const plan = await readPlan(folder, PARTS.plan);
    if (plan) for (const note of await rollBack(repo, folder, plan)) notify(note);
    else await deleteFolder(repo.agentDir, folder).catch(ignoreError("removing a landing's folder"));
  } catch (error) {
    const state = `The user's files are safe in ${folder}, and the next apply or start of Pi puts them back.`;
    throw new Error(`Landing failed (${messageOf(cause)}), and so did taking it back (${messageOf(error)}). ${state}`);
  }
}

/** Resolves with the function that unlocks, or with undefined when the lock is still another's after `waitMs`. */
async function lockCheckout(root: string, waitMs: number, signal?: AbortSignal) {
  const lockfile = createRequire(import.meta.url)("proper-lockfile") as typeof import("proper-lockfile");
  const name = join(gitDirOf(root) ?? join(root, ".git"), "subagent-landing");
  const onError = ignoreError("keeping a checkout's lock");
  const options = { realpath: false, stale: STALE_LOCK_MS, update: 1000, onCompromised: onError };
  for (const deadline = Date.now() + waitMs; Date.now() < deadline; await sleep(50, undefined, { signal })) {
    try {
      const unlock = await lockfile.lock(name, options);
      return () => unlock().catch(onError);
    } catch (error) {
      if (codeOf(error) !== "ELOCKED") throw new Refusal(`the checkout cannot be locked: ${messageOf(error)}`);
    }
  }
  return undefined;
}
