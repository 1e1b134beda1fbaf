import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { x509Pki } from "../../src/kubeadm/x509.ts";
import { freePort, Program } from "../../src/sandbox/programs.ts";
import { program } from "../support/needs.ts";

/** A new etcd CA, with certificates as kubeadm issues them: none names the pod. */
export async function etcdCredentials() {
  const common = { algorithm: "ECDSA-P256", now: Date.now(), days: 2 } as const;
  const authority = await x509Pki.createAuthority({ ...common, commonName: "etcd-ca" });
  const issue = async (commonName: string, usages: any) => ({
    ...(await x509Pki.issue(authority, { ...common, commonName, usages, hosts: ["127.0.0.1"] })),
    ca: authority.cert,
  });
  const [server, client] = [await issue("member", ["server", "client"]), await issue("client", ["client"])];
  return { authority, server, client };
}

export const saveCredentials = (dir: string, tls) =>
  Promise.all(["ca", "cert", "key"].map((part) => writeFile(join(dir, part), tls[part])));

export type Member = { name: string; port: number; peer: string; process?: Program };

export const newMember = async (name): Promise<Member> => ({
  name,
  port: await freePort(),
  peer: `https://127.0.0.1:${await freePort()}`,
});

/** Starts a real etcd on loopback, with the credentials saved in `dir`. */
export function startMember(dir: string, member: Member, peers = [member], state = "new") {
  const { name, port, peer } = member;
  const flags = [
    `name=${name}`,
    `data-dir=${dir}/${name}`,
    ...["listen", "advertise"].map((what) => `${what}-client-urls=https://127.0.0.1:${port}`),
    ...["listen", "initial-advertise"].map((what) => `${what}-peer-urls=${peer}`),
    `initial-cluster=${peers.map((one) => `${one.name}=${one.peer}`)}`,
    `initial-cluster-state=${state}`,
    ...[`cert-file=${dir}/cert`, `key-file=${dir}/key`, `trusted-ca-file=${dir}/ca`, "client-cert-auth"].flatMap(
      (flag) => [flag, `peer-${flag}`],
    ),
  ];
  member.process = new Program(
    program("etcd")!,
    flags.map((flag) => `--${flag}`),
    join(dir, `${name}.log`),
  );
}
