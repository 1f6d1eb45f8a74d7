import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect } from "vitest";
import { bash, delegate, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";
import { ENDS, expectEnded, expectFlow, expectLoginStored, freePort, installPi, recipe, serve } from "./checks.ts";
import { lacks, PROGRAMS } from "./programs.ts";

/** Starts a cluster on loopback with room for one job, and a Pi whose children run there. */
async function start(context) {
  const { box } = context;
  // Slurm's own files can have no space in their paths.
  const dir = mkdtempSync("/tmp/pi-slurm-");
  context.onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const env = { SLURM_CONF: join(dir, "slurm.conf") };
  const { username } = userInfo();
  const config = `ClusterName=test
SlurmctldHost=${hostname().split(".")[0]}(127.0.0.1)
SlurmctldPort=${await freePort()}
SlurmdPort=${await freePort()}
SlurmUser=${username}
SlurmdUser=${username}
AuthInfo=socket=${dir}/munge.socket
StateSaveLocation=${dir}/state
SlurmdSpoolDir=${dir}/spool
SlurmctldPidFile=${dir}/slurmctld.pid
SlurmdPidFile=${dir}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName=node NodeAddr=127.0.0.1 NodeHostname=${hostname().split(".")[0]} CPUs=1
PartitionName=all Nodes=node Default=YES
`;
  writeFileSync(env.SLURM_CONF, config);
  writeFileSync(join(dir, "munge.key"), randomBytes(128), { mode: 0o600 });
  const daemon = (name, ...args) => [join(dirname(PROGRAMS.Slurm.path), name), ...args];
  const files = ["key", "pid", "seed"].map((kind) => `--${kind}-file=${dir}/munge.${kind}`);
  await serve(
    context,
    daemon("munged", "--foreground", "--force", `--socket=${dir}/munge.socket`, ...files),
    /Created \d+ work/,
  );
  await serve(context, daemon("slurmctld", "-D"), /Running as primary/, env);
  await serve(context, daemon("slurmd", "-D", "-N", "node"), /slurmd started/, env);
  Object.assign(box.env, env);
  const ask = (program, format) => execFileSync(program, ["-h", "-o", format], { env: box.env, encoding: "utf8" });
  await until(() => ask("sinfo", "%T") === "idle\n");
  // A job's step waits for ever to report its end to daemons that are gone.
  context.onTestFinished(() => {
    execFileSync("scancel", ["--partition=all"], { env: box.env });
    return until(() => ask("squeue", "%T") === "", 90);
  });
  installPi(box);
  box.configure({ command: recipe("Slurm") });
  return { pi: box.start(), jobs: () => ask("squeue", "%T").split("\n").filter(Boolean).sort().join() };
}

describe.skipIf(lacks("Slurm"))("Slurm", () => {
  test("runs a flow, and no job stays", async ({ box, onTestFinished }) => {
    box.repository();
    const { pi, jobs } = await start({ box, onTestFinished });
    expect((await expectFlow(box, pi, "echo $SLURM_JOB_ID")).sort()).toEqual(["1", "2"]);
    await until(() => jobs() === "");
  });

  test("runs a child's own child in the same job", async ({ box, onTestFinished }) => {
    const { pi } = await start({ box, onTestFinished });
    box.agent("outer");
    const inner = box.model.script(bash("echo job $SLURM_JOB_ID"), ({ last }) => last);
    const prompt = box.model.script(delegate({ agent: "general", prompt: inner }), ({ last }) => last);
    expect((await pi.delegate({ agent: "outer", prompt })).text).toContain("completed:\njob 1");
  });

  test("stores a login that a child was renewing when its parent died", ({ box, onTestFinished }) =>
    expectLoginStored(box, async () => (await start({ box, onTestFinished })).pi));

  test.for(ENDS)("ends a running job on %s", async (end, { box, onTestFinished }) => {
    const { pi, jobs } = await start({ box, onTestFinished });
    await expectEnded(box, pi, end);
    await until(() => jobs() === "");
  });

  test.for(ENDS)("shows a job as queued, and withdraws it on %s", async (end, { box, onTestFinished }) => {
    const { pi, jobs } = await start({ box, onTestFinished });
    const holding = gate("done");
    box
      .start()
      .delegate({ agent: "general", prompt: box.model.script(holding) })
      .catch(() => {});
    await holding.reached;
    const queued = pi.next((event) => /queued and waiting/.test(event.partialResult?.details?.runs?.[0]?.queue));
    pi.delegate({ agent: "general", prompt: "x" }).catch(() => {});
    expect([(await queued).partialResult.details.runs[0].status, jobs()]).toEqual(["queued", "PENDING,RUNNING"]);
    if (end === "a stop") await pi.send("abort");
    else pi.process.kill("SIGKILL");
    await until(() => jobs() === "RUNNING");
    holding.open();
    await until(() => jobs() === "");
  });
});
