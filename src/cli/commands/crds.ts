import { type Command, Option } from "commander";
import { dump } from "js-yaml";
import { crds, type WebhookClientConfig } from "../../api/crds.ts";
import { InputError } from "../../api/errors.ts";
import { readSources } from "../../input/sources.ts";

interface Options {
  webhookUrl?: string;
  webhookService?: string;
  caFile?: string;
}

function addressOf({ webhookUrl: url, webhookService }: Options): WebhookClientConfig | undefined {
  if (url !== undefined) {
    if (!url.startsWith("https://") || !URL.canParse(url)) throw new InputError("--webhook-url must be an https URL");
    return { url };
  }
  if (webhookService === undefined) return undefined;
  const [, namespace, name, port = "443"] = /^([a-z0-9-]+)\/([a-z0-9-]+)(?::(\d{1,5}))?$/.exec(webhookService) ?? [];
  if (!namespace || !name) throw new InputError("--webhook-service must be NAMESPACE/NAME or NAMESPACE/NAME:PORT");
  return { service: { namespace, name, port: Number(port), path: "/convert" } };
}

async function conversionOf(options: Options): Promise<WebhookClientConfig | undefined> {
  const address = addressOf(options);
  if (options.caFile === undefined) return address;
  if (!address) throw new InputError("--ca-file needs --webhook-url or --webhook-service");
  const [file] = await readSources([options.caFile]);
  // Only the certificates: a PEM file may hold its private key too, and anyone can read a CRD.
  const certificates = file?.bytes.toString().match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!certificates) throw new InputError(`${options.caFile}: holds no PEM certificate`);
  return { ...address, caBundle: Buffer.from(`${certificates.join("\n")}\n`).toString("base64") };
}

export function define(command: Command): void {
  command
    .description(
      "Print the CustomResourceDefinitions. They serve v1beta2, and v1beta1 too when given the conversion webhook.",
    )
    .option("--webhook-service <namespace/name[:port]>", "the Service in front of the conversion webhook")
    .addOption(new Option("--webhook-url <url>", "the conversion webhook's URL").conflicts("webhookService"))
    .option("--ca-file <path>", "the authority that signed the webhook's certificate")
    .addHelpText(
      "after",
      `
Examples:
  rollwright crds | kubectl apply --server-side -f -
  rollwright crds --webhook-service rollwright-system/rollwright --ca-file ca.crt`,
    )
    .action(async (options: Options) => {
      const definitions = crds({ conversion: await conversionOf(options) });
      process.stdout.write(
        definitions.map((definition) => dump(definition, { lineWidth: -1, noRefs: true })).join("---\n"),
      );
    });
}
