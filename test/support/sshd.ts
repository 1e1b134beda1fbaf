import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { freePort } from "../../src/sandbox/programs.ts";
import { program } from "./needs.ts";
import { eventually } from "./sandbox.ts";

/**
 * A copy of examples/ssh in `folder`, whose every host is one real sshd on loopback. There, stand-ins take the
 * place of what would change this computer: every user's home is `home`, and node commands go to `commands`.
 */
export async function startSshExample(folder: string) {
  const at = (name: string) => join(folder, name);
  const read = (name: string) => readFileSync(at(name), "utf8");
  const port = await freePort();
  cpSync("examples/ssh", folder, { recursive: true });
  for (const name of ["bin", "home"]) mkdirSync(at(name));
  for (const key of ["host_key", "id_ed25519"])
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", at(key)]);
  const note = `echo "\${0##*/} $*" >> ${at("commands")}`;
  const standIns = {
    getent: `echo "user:x:1:1::${at("home")}:/bin/sh"`,
    sudo: 'shift 4; exec "$@"',
    "install-kubernetes": `[ ! -e ${at("broken")} ] || { echo s3cret; exit 7; }; ${note}`,
    kubeadm: note,
    systemctl: note,
  };
  for (const [name, body] of Object.entries(standIns))
    writeFileSync(at(`bin/${name}`), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  writeFileSync(at("known_hosts"), `[127.0.0.1]:${port} ${read("host_key.pub")}`);
  writeFileSync(
    at("ssh_config"),
    `HostName 127.0.0.1\nPort ${port}\nUser ${userInfo().username}\n${read("ssh_config")}`,
  );
  writeFileSync(
    at("sshd_config"),
    `ListenAddress 127.0.0.1:${port}
HostKey ${at("host_key")}
AuthorizedKeysFile ${at("id_ed25519.pub")}
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
PidFile none
ForceCommand PATH=${at("bin")}:$PATH; eval "$SSH_ORIGINAL_COMMAND"
`,
  );
  // As root, sshd insists on the empty folder that its service would have made.
  if (userInfo().uid === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = spawn(program("sshd")!, ["-D", "-e", "-f", at("sshd_config")]);
  const exited = once(sshd, "exit");
  let log = "";
  sshd.stderr.on("data", (chunk) => (log += chunk));
  await eventually(() => {
    if (!log.includes("Server listening")) throw new Error(log);
  }, 30);
  return { at, read, logins: () => log.split("Accepted publickey").length - 1, close: () => sshd.kill() && exited };
}
