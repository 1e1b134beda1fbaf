// Runs one task on the machine that the updater describes on standard input.
import { spawnSync } from "node:child_process";
import { json } from "node:stream/consumers";

const { addresses, desired } = await json(process.stdin);

/** Values come from the API, and ssh hands them to a shell, so each is quoted. */
const quote = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;

const tasks = {
  // Each user that the config lists gets exactly its keys. It adds and removes no account, so to shut
  // someone out, keep the user and empty the list.
  "authorized-keys": () =>
    (desired.bootstrapConfig.spec?.users ?? []).map(
      ({ name, sshAuthorizedKeys = [] }) => `
home=$(getent passwd -- ${quote(name)} | cut -d: -f6)
[ -d "$home" ] || { echo "no such user" >&2; exit 1; }
printf '%s\\n' ${sshAuthorizedKeys.map(quote).join(" ")} | as ${quote(name)} sh -ec '
  umask 077; mkdir -p "$1/.ssh"; cd "$1/.ssh"; cat > keys.new; mv keys.new authorized_keys' sh "$home"`,
    ),
  // The machine's image must provide install-kubernetes, which installs kubeadm and the kubelet at a version.
  kubelet: () => [
    `as root install-kubernetes ${quote(desired.machine.spec.version)}`,
    "as root kubeadm upgrade node",
    "as root systemctl restart kubelet",
  ],
};

const types = ["InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname"];
const [{ address = "" } = {}] = types.flatMap((type) => addresses.filter((one) => one.type === type));
if (!/^[\w.:-]+$/.test(address)) throw new Error("the Machine has no usable address");

// The braces make the shell read the whole script first, so that no command can take the rest for its input.
const script = `{
as() { user=$1; shift; if [ "$(id -un)" = "$user" ]; then "$@"; else sudo -n -u "$user" -- "$@"; fi; }
${tasks[process.argv[2]]().join("\n")}
}`;
const ssh = spawnSync("ssh", ["-F", "ssh_config", "--", address, "sh -eu"], {
  input: script,
  stdio: ["pipe", "inherit", "inherit"],
});
process.exit(ssh.status ?? 1);
