// Every Node under Wine loads this first.
const { ChildProcess, spawn } = require("node:child_process");
const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const { Socket } = require("node:net");

// Wine has no keep-alive option for sockets.
Socket.prototype.setKeepAlive = function () {
  return this;
};
process.binding("tcp_wrap").TCP.prototype.setKeepAlive = () => 0;

const { COMMAND_FILE } = process.env;

// There is no bash either, so Node is Pi's shell. For `wait`, it starts a program that would outlive it.
if (process.execArgv.includes("-c")) {
  if (!process.argv[1].endsWith("wait")) process.exit(0);
  const program = spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"], { detached: true, stdio: "ignore" });
  writeFileSync(COMMAND_FILE, `${process.pid} ${program.pid} ${process.ppid}`);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

// This stands in for `taskkill /T`, which finds a shell's programs only while the shell lives.
const start = ChildProcess.prototype.spawn;
ChildProcess.prototype.spawn = function (options) {
  if (options.file.endsWith("taskkill.exe") && existsSync(COMMAND_FILE)) {
    const [shell, program] = readFileSync(COMMAND_FILE, "utf8").split(" ");
    if (options.args.includes(shell)) for (const pid of [shell, program]) process.kill(Number(pid));
  }
  return start.call(this, options);
};
